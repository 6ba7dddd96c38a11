#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

namespace popops {

/// A BOOL scalar, from a BOOL tensor.
poplar::Tensor allTrue(poplar::Graph& graph, const poplar::Tensor& tensor,
                       poplar::program::Sequence& prog,
                       const poplar::DebugContext& debugContext = {});

}  // namespace popops
