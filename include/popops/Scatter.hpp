#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

namespace popops {

/// XLA's scatter, in place: each vector of `indices` along `indexVectorDim` is where a window of
/// `updates` starts. An element that falls outside the operand is skipped.
void scatter(poplar::Graph& graph, const poplar::Tensor& operand, const poplar::Tensor& indices,
             const poplar::Tensor& updates, std::size_t indexVectorDim,
             const std::vector<unsigned>& updateWindowDims,
             const std::vector<std::size_t>& insertWindowDims,
             const std::vector<unsigned>& scatterDimsToOperandDims, poplar::program::Sequence& prog,
             const poplar::DebugContext& debugContext = {},
             const poplar::OptionFlags& options = {});

/// Appends the steps that make a window's new values, from its present ones and its updates.
using UpdateComputationFunc = std::function<poplar::Tensor(
    poplar::Graph&, poplar::Tensor& present, poplar::Tensor& updates, poplar::program::Sequence&)>;

/// The same, through `update`. Windows take turns, so each sees what those before it wrote.
void scatter(poplar::Graph& graph, const poplar::Tensor& operand, const poplar::Tensor& indices,
             const poplar::Tensor& updates, std::size_t indexVectorDim,
             const std::vector<unsigned>& updateWindowDims,
             const std::vector<std::size_t>& insertWindowDims,
             const std::vector<unsigned>& scatterDimsToOperandDims,
             const UpdateComputationFunc& update, poplar::program::Sequence& prog,
             const poplar::DebugContext& debugContext = {},
             const poplar::OptionFlags& options = {});

}  // namespace popops
