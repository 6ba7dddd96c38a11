#pragma once

#include <cstdint>
#include <utility>

#include "core/shape.hpp"
#include "program/variable.hpp"

namespace abele::program {

/// A strided part of one variable: what a step reads or writes. Offset and strides count elements.
/// A stride may be zero or negative.
struct Region {
  VariableId variable = 0;
  /// The variable's own type, or another of the same size that its bits are read as.
  DataType type = DataType::FLOAT;
  std::int64_t offset = 0;
  Shape shape;
  Shape strides;

  static Region dense(VariableId variable, DataType type, Shape shape, std::int64_t offset = 0);

  std::int64_t size() const { return elementCount(shape); }
  /// Whether row-major order visits consecutive elements.
  bool isDense() const;
  /// Whether some element is visited twice because of a zero stride.
  bool isBroadcast() const;
  /// The same elements in the same order, with as few axes as can be. Equal walks compare equal.
  Region coalesced() const;

  bool operator==(const Region&) const = default;
};

/// The lowest and highest offsets of a region that is not empty.
std::pair<std::int64_t, std::int64_t> boundsOf(const Region& region);

/// False only if the two certainly have no element in common.
bool mayOverlap(const Region& a, const Region& b);

}  // namespace abele::program
