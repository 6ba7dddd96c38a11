#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

// Ascending and stable, with NaN last.

namespace popops {

poplar::Tensor sort(poplar::Graph& graph, const poplar::Tensor& keys, unsigned dimension,
                    poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {});
void sortInPlace(poplar::Graph& graph, const poplar::Tensor& keys, unsigned dimension,
                 poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {});
/// The values in the order of their keys.
poplar::Tensor sortKeyValue(poplar::Graph& graph, const poplar::Tensor& keys,
                            const poplar::Tensor& values, unsigned dimension,
                            poplar::program::Sequence& prog,
                            const poplar::DebugContext& debugContext = {});
void sortKeyValueInPlace(poplar::Graph& graph, const poplar::Tensor& keys,
                         const poplar::Tensor& values, unsigned dimension,
                         poplar::program::Sequence& prog,
                         const poplar::DebugContext& debugContext = {});

}  // namespace popops
