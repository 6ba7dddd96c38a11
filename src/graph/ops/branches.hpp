// Work that data decides on, and choosing among its results.

#pragma once

#include <functional>
#include <optional>

#include "graph/ir/value.hpp"

namespace abele::ops {

/// Absent if it depends on data.
std::optional<bool> ifKnown(Value condition);

/// Runs `body` only if the condition, one BOOL, holds. Otherwise the results mean nothing.
Values onlyIf(Value condition, const std::function<Values()>& body);
/// One of two values, which must have one type, and one shape but for one axis, which is then live.
Value choose(Value condition, Value a, Value b);

/// Refuses a sequence or an empty optional among results that depend on data.
void requireTensors(const Values& values);
/// At the bound, with room for this many entries along the axis.
Value withRoomFor(Value x, std::int64_t axis, std::int64_t bound);

}  // namespace abele::ops
