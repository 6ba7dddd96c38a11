// What the operators on shapes do where a size is known only at run time: their `withExtents`.

#pragma once

#include "graph/ir/counted_ops.hpp"

namespace abele::ops {

Values reshapeWithExtents(const Node& n);
Values expandWithExtents(const Node& n);
Values sliceWithExtents(const Node& n);
Values concatWithExtents(const Node& n);
Values rangeWithExtents(const Node& n);

/// As Reshape, to a shape with one -1, which takes the live axis if there is one.
Value reshapeAround(Value x, const Shape& shape);

/// A static input that may be data, whether or not it has become an attribute.
Value givenInput(const Node& n, std::size_t index, std::string_view attribute);

}  // namespace abele::ops
