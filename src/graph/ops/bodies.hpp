// Running the body of a node, which may do what a compiled loop cannot: change a shape from turn to
// turn, or carry a sequence.

#pragma once

#include "abele/onnx_model.hpp"
#include "graph/ir/loop.hpp"

namespace abele::ops {

/// As `loop`, for a body that inlines `source`. It collects just the turns that ran. A body that
/// cannot be compiled once for all turns is unrolled.
Looped repeat(Graph& graph, const OnnxGraph& source, const Turns& turns, const Values& initial,
              const LoopBody& body);

}  // namespace abele::ops
