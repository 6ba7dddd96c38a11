#pragma once

#include <utility>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

// Activations are [batch, channels, field...], and statistics and parameters [channels]. Sums are
// taken in float and in two passes, whatever `stableAlgorithm` and `partialsType` say.

namespace popnn::bn {

/// The mean, and 1 / sqrt(variance + epsilon).
std::pair<poplar::Tensor, poplar::Tensor> batchNormStatistics(
    poplar::Graph& graph, const poplar::Tensor& activations, float epsilon,
    poplar::program::Sequence& prog, bool unbiased, bool stableAlgorithm = false,
    const poplar::Type& partialsType = poplar::FLOAT, const poplar::DebugContext& debugContext = {},
    const poplar::OptionFlags& options = {});
poplar::Tensor batchNormWhiten(poplar::Graph& graph, const poplar::Tensor& activations,
                               const poplar::Tensor& mean, const poplar::Tensor& inverseDeviation,
                               poplar::program::Sequence& prog,
                               const poplar::DebugContext& debugContext = {},
                               const poplar::OptionFlags& options = {});
/// gamma * whitened + beta, and the whitened activations.
std::pair<poplar::Tensor, poplar::Tensor> batchNormalise(
    poplar::Graph& graph, const poplar::Tensor& activations, const poplar::Tensor& gamma,
    const poplar::Tensor& beta, const poplar::Tensor& mean, const poplar::Tensor& inverseDeviation,
    poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {},
    const poplar::OptionFlags& options = {});
/// Of gamma and of beta.
std::pair<poplar::Tensor, poplar::Tensor> batchNormParamGradients(
    poplar::Graph& graph, const poplar::Tensor& whitened, const poplar::Tensor& gradient,
    poplar::program::Sequence& prog, const poplar::Type& partialsType = poplar::FLOAT,
    const poplar::DebugContext& debugContext = {}, const poplar::OptionFlags& options = {});
/// Of the activations, given biased statistics.
poplar::Tensor batchNormGradients(poplar::Graph& graph, const poplar::Tensor& whitened,
                                  const poplar::Tensor& gradient,
                                  const poplar::Tensor& inverseDeviation,
                                  const poplar::Tensor& gamma, poplar::program::Sequence& prog,
                                  const poplar::Type& partialsType = poplar::FLOAT,
                                  const poplar::DebugContext& debugContext = {},
                                  const poplar::OptionFlags& options = {});

}  // namespace popnn::bn
