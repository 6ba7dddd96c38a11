#include "core/shape.hpp"

#include <algorithm>
#include <numeric>

namespace abele {

Axes axisRange(std::int64_t begin, std::int64_t end) {
  Axes axes(std::max<std::int64_t>(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Axes otherAxes(const Axes& axes, std::int64_t rank) {
  Axes others = axisRange(0, rank);
  for (const std::int64_t axis : axes) std::erase(others, axis);
  return others;
}

bool isPermutation(const Axes& axes, std::int64_t rank) {
  return std::ssize(axes) == rank && otherAxes(axes, rank).empty();
}

Axes inversePermutation(const Axes& permutation) {
  Axes inverse(permutation.size());
  for (std::size_t i = 0; i < permutation.size(); ++i) inverse[permutation[i]] = i;
  return inverse;
}

Axes movingAxis(std::int64_t rank, std::int64_t from, std::int64_t to) {
  Axes permutation = otherAxes({from}, rank);
  permutation.insert(permutation.begin() + to, from);
  return permutation;
}

Shape pick(const Shape& values, const Axes& axes) {
  Shape picked;
  picked.reserve(axes.size());
  for (const std::int64_t axis : axes) picked.push_back(values[axis]);
  return picked;
}

Shape concatenated(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Shape rowMajorStrides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

std::optional<Shape> broadcastShape(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcastShape(b, a);
  Shape result = a;
  for (std::size_t i = 0; i < b.size(); ++i) {
    std::int64_t& dimension = result[a.size() - b.size() + i];
    if (dimension == 1) dimension = b[i];
    if (b[i] != 1 && b[i] != dimension) return std::nullopt;
  }
  return result;
}

}  // namespace abele
