#include <algorithm>

#include "poplibs/checks.hpp"
#include "poputil/TileMapping.hpp"
#include "poputil/Util.hpp"

namespace poputil {

using abele::ceilDiv;
using abele::poplibs::check;
using poplar::DebugContext;
using poplar::Graph;
using poplar::Tensor;
using poplar::program::Sequence;
using Mapping = Graph::TileToTensorMapping;

Mapping calcLinearTileMapping(const Graph& graph, const std::vector<std::size_t>& shape,
                              unsigned minElementsPerTile, unsigned grainSize, unsigned offset,
                              bool ascendingOrder) {
  check(grainSize > 0, "a linear tile mapping needs a grain size above 0");
  const std::int64_t tiles = graph.getTarget().getNumTiles();
  const std::int64_t size = abele::elementCount(abele::Shape(shape.begin(), shape.end()));
  const std::int64_t grains = ceilDiv(size, grainSize);
  const std::int64_t fewest = ceilDiv(std::max(minElementsPerTile, 1U), grainSize);
  const std::int64_t used = std::clamp<std::int64_t>(grains / fewest, 1, tiles);
  const auto start = [&](std::int64_t i) { return std::min(i * grains / used * grainSize, size); };

  Mapping mapping(tiles);
  for (std::int64_t i = 0; i < used && size > 0; ++i) {
    const std::int64_t tile = (i + offset) % tiles;
    mapping[ascendingOrder ? tile : tiles - 1 - tile].emplace_back(start(i), start(i + 1));
  }
  return mapping;
}

Mapping calcLinearTileMapping(const Graph& graph, const Tensor& tensor, unsigned offset,
                              bool ascendingOrder) {
  const poplar::Target& target = graph.getTarget();
  const poplar::Type type = tensor.elementType();
  return calcLinearTileMapping(graph, tensor.shape(), 128 / target.getTypeSize(type),
                               target.getVectorWidth(type), offset, ascendingOrder);
}

void mapTensorLinearly(Graph& graph, const Tensor& tensor) {
  mapTensorLinearlyWithOffset(graph, tensor, 0);
}

void mapTensorLinearly(Graph& graph, const Tensor& tensor, unsigned minElementsPerTile,
                       unsigned grainSize) {
  mapTensorLinearlyWithOffset(graph, tensor, minElementsPerTile, grainSize, 0);
}

void mapTensorLinearlyWithOffset(Graph& graph, const Tensor& tensor, unsigned offset,
                                 bool ascendingOrder) {
  graph.setTileMapping(tensor, calcLinearTileMapping(graph, tensor, offset, ascendingOrder));
}

void mapTensorLinearlyWithOffset(Graph& graph, const Tensor& tensor, unsigned minElementsPerTile,
                                 unsigned grainSize, unsigned offset, bool ascendingOrder) {
  graph.setTileMapping(tensor, calcLinearTileMapping(graph, tensor.shape(), minElementsPerTile,
                                                     grainSize, offset, ascendingOrder));
}

Tensor cloneToIpu(Graph& graph, const Tensor& tensor, unsigned ipu,
                  const DebugContext& debugContext, poplar::TensorCloneMethod method) {
  const poplar::Target& target = graph.getTarget();
  check(ipu < target.getNumIPUs(), "a graph of {} IPUs has no IPU {}", target.getNumIPUs(), ipu);
  const std::size_t perIpu = target.getTilesPerIPU();
  const Mapping from = graph.getTileMapping(tensor);
  Mapping to(from.size());
  for (std::size_t tile = 0; tile < from.size(); ++tile) {
    std::ranges::copy(from[tile], std::back_inserter(to[ipu * perIpu + tile % perIpu]));
  }
  Tensor clone = graph.clone(tensor, debugContext, method);
  graph.setTileMapping(clone, to);
  return clone;
}

Tensor copyToIpu(Graph& graph, const Tensor& tensor, Sequence& prog, unsigned ipu,
                 const DebugContext& debugContext) {
  Tensor copy = cloneToIpu(graph, tensor, ipu, debugContext);
  prog.add(poplar::program::Copy(tensor, copy, false, debugContext));
  return copy;
}

Tensor duplicate(Graph& graph, const Tensor& tensor, Sequence& prog,
                 const DebugContext& debugContext) {
  Tensor copy = graph.clone(tensor, debugContext);
  prog.add(poplar::program::Copy(tensor, copy, false, debugContext));
  return copy;
}

}  // namespace poputil
