#pragma once

#include <cstddef>
#include <vector>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

namespace poputil {

/// Near-equal runs of whole grains, from tile 0, on as many tiles as can each have the minimum.
/// `offset` rotates the tiles, and without `ascendingOrder` they are counted from the last.
poplar::Graph::TileToTensorMapping calcLinearTileMapping(const poplar::Graph& graph,
                                                         const std::vector<std::size_t>& shape,
                                                         unsigned minElementsPerTile,
                                                         unsigned grainSize, unsigned offset = 0,
                                                         bool ascendingOrder = true);
/// With the type's vector width as the grain, and at least 128 bytes on a tile.
poplar::Graph::TileToTensorMapping calcLinearTileMapping(const poplar::Graph& graph,
                                                         const poplar::Tensor& tensor,
                                                         unsigned offset = 0,
                                                         bool ascendingOrder = true);

void mapTensorLinearly(poplar::Graph& graph, const poplar::Tensor& tensor);
void mapTensorLinearly(poplar::Graph& graph, const poplar::Tensor& tensor,
                       unsigned minElementsPerTile, unsigned grainSize);
void mapTensorLinearlyWithOffset(poplar::Graph& graph, const poplar::Tensor& tensor,
                                 unsigned offset, bool ascendingOrder = true);
void mapTensorLinearlyWithOffset(poplar::Graph& graph, const poplar::Tensor& tensor,
                                 unsigned minElementsPerTile, unsigned grainSize, unsigned offset,
                                 bool ascendingOrder = true);

/// A clone whose elements are on the same tiles of another IPU.
poplar::Tensor cloneToIpu(
    poplar::Graph& graph, const poplar::Tensor& tensor, unsigned ipu,
    const poplar::DebugContext& debugContext = {},
    poplar::TensorCloneMethod method = poplar::TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES);
/// The same, with the values.
poplar::Tensor copyToIpu(poplar::Graph& graph, const poplar::Tensor& tensor,
                         poplar::program::Sequence& prog, unsigned ipu,
                         const poplar::DebugContext& debugContext = {});

}  // namespace poputil
