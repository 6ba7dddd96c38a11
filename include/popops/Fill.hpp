#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "popops/Expr.hpp"

namespace popops {

/// Sets every element to the value, cast to the tensor's type.
void fill(poplar::Graph& graph, const poplar::Tensor& tensor, poplar::program::Sequence& prog,
          const expr::Const& value, const poplar::DebugContext& debugContext = {});

template <class T>
void fill(poplar::Graph& graph, const poplar::Tensor& tensor, poplar::program::Sequence& prog,
          T value, const poplar::DebugContext& debugContext = {}) {
  fill(graph, tensor, prog, expr::Const(value), debugContext);
}

}  // namespace popops
