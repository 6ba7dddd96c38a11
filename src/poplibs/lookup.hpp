// Gather and Scatter steps along one axis. The table and the indices have one rank, and broadcast
// against each other along all the other axes.

#pragma once

#include <cstdint>

#include "poplar/Graph.hpp"
#include "program/operations.hpp"

namespace abele::poplibs {

/// result[..., i, ...] = table[..., indices[..., i, ...], ...]
poplar::Tensor gatherAlong(poplar::Graph& graph, const poplar::Tensor& table,
                           const poplar::Tensor& indices, std::int64_t axis, program::Gather gather,
                           poplar::program::Sequence& prog,
                           const poplar::DebugContext& debugContext);

/// Combines each update into the element of the table that gatherAlong would have read for it.
void scatterAlong(poplar::Graph& graph, const poplar::Tensor& table, const poplar::Tensor& indices,
                  const poplar::Tensor& updates, std::int64_t axis, program::Scatter scatter,
                  poplar::program::Sequence& prog, const poplar::DebugContext& debugContext);

}  // namespace abele::poplibs
