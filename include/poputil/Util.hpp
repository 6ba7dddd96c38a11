#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

namespace poputil {

/// A clone with the tensor's values.
poplar::Tensor duplicate(poplar::Graph& graph, const poplar::Tensor& tensor,
                         poplar::program::Sequence& prog,
                         const poplar::DebugContext& debugContext = {});

}  // namespace poputil
