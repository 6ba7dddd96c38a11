#pragma once

#include "popops/Fill.hpp"

namespace popops {

inline void zero(poplar::Graph& graph, const poplar::Tensor& tensor,
                 poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {}) {
  fill(graph, tensor, prog, 0, debugContext);
}

}  // namespace popops
