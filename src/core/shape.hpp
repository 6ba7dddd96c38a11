#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "abele/array.hpp"

namespace abele {

/// Positions in a shape. As a permutation, entry i names the old axis that becomes axis i.
using Axes = std::vector<std::int64_t>;

constexpr std::int64_t ceilDiv(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::int64_t roundUp(std::int64_t value, std::int64_t multiple) {
  return ceilDiv(value, multiple) * multiple;
}

/// begin, begin + 1, ..., end - 1.
Axes axisRange(std::int64_t begin, std::int64_t end);
/// The axes below `rank` that are not among `axes`, ascending.
Axes otherAxes(const Axes& axes, std::int64_t rank);
bool isPermutation(const Axes& axes, std::int64_t rank);
Axes inversePermutation(const Axes& permutation);
/// The permutation that takes axis `from` to position `to` and keeps the others in order.
Axes movingAxis(std::int64_t rank, std::int64_t from, std::int64_t to);

/// values[axes[0]], values[axes[1]], ...: a permuted shape, or a part of one.
Shape pick(const Shape& values, const Axes& axes);
Shape concatenated(Shape first, const Shape& second);
Shape rowMajorStrides(const Shape& shape);
/// The shape that NumPy's rules broadcast both to, if there is one.
std::optional<Shape> broadcastShape(const Shape& a, const Shape& b);

}  // namespace abele
