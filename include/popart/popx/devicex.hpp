#pragma once

#include <vector>

#include "poplar/Graph.hpp"

namespace popart::popx {

/// What an Opx builds in: the Poplar graph, and its op's tensors there.
class Devicex {
 public:
  explicit Devicex(poplar::Graph& graph) : graph_(graph) {}

  poplar::Graph& graph() const { return graph_; }

 private:
  friend class Opx;
  friend class OpxManager;

  poplar::Graph& graph_;
  std::vector<poplar::Tensor> inputs_;
  std::vector<poplar::Tensor> outputs_;
};

}  // namespace popart::popx
