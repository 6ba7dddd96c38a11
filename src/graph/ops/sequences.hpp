// Between a tensor and the list of its entries.

#pragma once

#include <cstdint>

#include "graph/ir/node.hpp"

namespace abele::ops {

/// The entries along an axis. One Split makes them all, so that its gradient is one Concat.
Values unstack(Value x, std::int64_t axis);
/// Joins one or more values along a new axis.
Value stack(Values entries, std::int64_t axis);

}  // namespace abele::ops
