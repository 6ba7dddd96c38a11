#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

/// A label that stands for no class.
constexpr unsigned MASKED_LABEL_CODE = 0xFFFFFFFFU;

namespace popops {

/// Row i of `encoded` is 1, or `on`, at indices[i], and 0, or `off`, elsewhere. An index that is
/// out of range, such as MASKED_LABEL_CODE, is on nowhere.
void encodeOneHot(poplar::Graph& graph, const poplar::Tensor& indices,
                  const poplar::Tensor& encoded, poplar::program::Sequence& prog,
                  const poplar::DebugContext& debugContext = {});
void encodeOneHot(poplar::Graph& graph, const poplar::Tensor& indices,
                  const poplar::Tensor& encoded, poplar::program::Sequence& prog,
                  const poplar::Tensor& on, const poplar::Tensor& off,
                  const poplar::DebugContext& debugContext = {});

/// Counts up from `start`, in row-major order.
void iota(poplar::Graph& graph, const poplar::Tensor& tensor, long long start,
          poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {});

}  // namespace popops
