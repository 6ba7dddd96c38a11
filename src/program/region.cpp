#include "program/region.hpp"

#include <utility>

namespace abele::program {

std::pair<std::int64_t, std::int64_t> boundsOf(const Region& region) {
  std::int64_t lowest = region.offset;
  std::int64_t highest = region.offset;
  for (std::size_t axis = 0; axis < region.shape.size(); ++axis) {
    const std::int64_t reach = (region.shape[axis] - 1) * region.strides[axis];
    (reach < 0 ? lowest : highest) += reach;
  }
  return {lowest, highest};
}

Region Region::dense(VariableId variable, DataType type, Shape shape, std::int64_t offset) {
  Shape strides = rowMajorStrides(shape);
  return {variable, type, offset, std::move(shape), std::move(strides)};
}

bool Region::isDense() const {
  std::int64_t inner = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; inner *= shape[axis]) {
    if (shape[axis] != 1 && strides[axis] != inner) return size() == 0;
  }
  return true;
}

bool Region::isBroadcast() const {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return size() != 0;
  }
  return false;
}

Region Region::coalesced() const {
  Region result{variable, type, offset};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!result.shape.empty() && result.strides.back() == strides[axis] * shape[axis]) {
      result.shape.back() *= shape[axis];
      result.strides.back() = strides[axis];
    } else {
      result.shape.push_back(shape[axis]);
      result.strides.push_back(strides[axis]);
    }
  }
  return result;
}

bool mayOverlap(const Region& a, const Region& b) {
  if (a.variable != b.variable || a.size() == 0 || b.size() == 0) return false;
  const auto [lowestA, highestA] = boundsOf(a);
  const auto [lowestB, highestB] = boundsOf(b);
  return lowestA <= highestB && lowestB <= highestA;
}

}  // namespace abele::program
