// Running the body of a node, which may do what a compiled loop cannot: change a shape from turn to
// turn, or carry a sequence.

#pragma once

#include <functional>
#include <optional>

#include "abele/onnx_model.hpp"
#include "graph/ir/loop.hpp"

namespace abele::ops {

/// Absent if it depends on data.
std::optional<bool> ifKnown(Value condition);

/// Runs `body` only if the condition, one BOOL, holds. Otherwise the results mean nothing.
Values onlyIf(Value condition, const std::function<Values()>& body);
/// One of two values, which must have one type, and one shape but for a live axis.
Value choose(Value condition, Value a, Value b);

/// As `loop`, for a body that inlines `source`. It collects just the turns that ran. A body that
/// cannot be compiled once for all turns is unrolled.
Looped repeat(Graph& graph, const OnnxGraph& source, const Turns& turns, const Values& initial,
              const LoopBody& body);

}  // namespace abele::ops
