#pragma once

#include <cstddef>
#include <vector>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

namespace popops {

/// Has no effect.
struct GatherParams {
  GatherParams() = default;
  GatherParams(std::size_t maxElementsPerTile) : maxElementsPerTile(maxElementsPerTile) {}

  std::size_t maxElementsPerTile = 65535;
};

/// The indices' dimensions take the place of `axis`. It treats an index as multiSlice does.
poplar::Tensor gather(poplar::Graph& graph, const poplar::Tensor& input,
                      const poplar::Tensor& indices, unsigned axis, poplar::program::Sequence& prog,
                      GatherParams params, const poplar::DebugContext& debugContext = {},
                      const poplar::OptionFlags& options = {});

/// XLA's gather: each vector of `indices` along `indexVectorDim` is where a slice starts, in the
/// dimensions of `startIndexMap`. A slice that would pass an edge is moved to lie inside it.
/// `offsetDims` are the places in the result of the slice's dimensions that are not collapsed.
poplar::Tensor gather(poplar::Graph& graph, const poplar::Tensor& input,
                      const poplar::Tensor& indices, std::size_t indexVectorDim,
                      const std::vector<std::size_t>& offsetDims,
                      const std::vector<std::size_t>& sliceSizes,
                      const std::vector<std::size_t>& collapsedSliceDims,
                      const std::vector<unsigned>& startIndexMap, poplar::program::Sequence& prog,
                      const poplar::DebugContext& debugContext = {},
                      const poplar::OptionFlags& options = {});

}  // namespace popops
