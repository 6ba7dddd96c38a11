#pragma once

#include <utility>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

// The parts of a batch norm, as popnn/BatchNorm.hpp describes it.

namespace poplin {

/// A gamma and a beta for these activations.
std::pair<poplar::Tensor, poplar::Tensor> createNormParams(
    poplar::Graph& graph, const poplar::Tensor& activations,
    const poplar::DebugContext& debugContext = {});
std::pair<poplar::Tensor, poplar::Tensor> normStatistics(
    poplar::Graph& graph, const poplar::Tensor& activations, float epsilon,
    poplar::program::Sequence& prog, bool unbiased, bool stableAlgorithm = false,
    const poplar::Type& partialsType = poplar::FLOAT,
    const poplar::DebugContext& debugContext = {});
poplar::Tensor normWhiten(poplar::Graph& graph, const poplar::Tensor& activations,
                          const poplar::Tensor& mean, const poplar::Tensor& inverseDeviation,
                          poplar::program::Sequence& prog,
                          const poplar::DebugContext& debugContext = {});
/// gamma * whitened + beta.
poplar::Tensor normalise(poplar::Graph& graph, const poplar::Tensor& whitened,
                         const poplar::Tensor& gamma, const poplar::Tensor& beta,
                         poplar::program::Sequence& prog,
                         const poplar::DebugContext& debugContext = {});

}  // namespace poplin
