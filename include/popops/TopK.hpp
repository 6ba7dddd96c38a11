#pragma once

#include <utility>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "popops/SortOrder.hpp"

// These work along the last dimension. They are always stable, and NaN is the greatest key.

namespace popops {

struct TopKParams {
  TopKParams(unsigned k, bool largest, SortOrder sortOrder, bool stableSort = false)
      : k(k), largest(largest), sortOrder(sortOrder), stableSort(stableSort) {}

  unsigned k;
  bool largest;
  SortOrder sortOrder;
  bool stableSort;
};

poplar::Tensor topK(poplar::Graph& graph, poplar::program::Sequence& prog,
                    const poplar::Tensor& keys, const TopKParams& params,
                    const poplar::DebugContext& debugContext = {});
/// Also the values in the same places.
std::pair<poplar::Tensor, poplar::Tensor> topKKeyValue(
    poplar::Graph& graph, poplar::program::Sequence& prog, const poplar::Tensor& keys,
    const poplar::Tensor& values, const TopKParams& params,
    const poplar::DebugContext& debugContext = {});
/// Also the places, as UNSIGNED_INT.
std::pair<poplar::Tensor, poplar::Tensor> topKWithPermutation(
    poplar::Graph& graph, poplar::program::Sequence& prog, const poplar::Tensor& keys,
    const TopKParams& params, const poplar::DebugContext& debugContext = {});

}  // namespace popops
