#pragma once

#include <utility>

#include "popnn/GroupNorm.hpp"

// A group norm with a group for each channel.

namespace popnn::in {

inline std::pair<poplar::Tensor, poplar::Tensor> instanceNormStatistics(
    poplar::Graph& graph, const poplar::Tensor& activations, float epsilon,
    poplar::program::Sequence& prog, bool unbiased, bool stableAlgorithm = false,
    const poplar::Type& partialsType = poplar::FLOAT, const poplar::DebugContext& debugContext = {},
    const poplar::OptionFlags& options = {}) {
  return gn::groupNormStatistics(graph, activations, epsilon, prog, activations.dim(1), unbiased,
                                 stableAlgorithm, partialsType, debugContext, options);
}

inline poplar::Tensor instanceNormWhiten(poplar::Graph& graph, const poplar::Tensor& activations,
                                         const poplar::Tensor& mean,
                                         const poplar::Tensor& inverseDeviation,
                                         poplar::program::Sequence& prog,
                                         const poplar::DebugContext& debugContext = {},
                                         const poplar::OptionFlags& options = {}) {
  return gn::groupNormWhiten(graph, activations, mean, inverseDeviation, prog, debugContext,
                             options);
}

inline std::pair<poplar::Tensor, poplar::Tensor> instanceNormalise(
    poplar::Graph& graph, const poplar::Tensor& activations, const poplar::Tensor& gamma,
    const poplar::Tensor& beta, const poplar::Tensor& mean, const poplar::Tensor& inverseDeviation,
    poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {},
    const poplar::OptionFlags& options = {}) {
  return gn::groupNormalise(graph, activations, gamma, beta, mean, inverseDeviation, prog,
                            debugContext, options);
}

inline std::pair<poplar::Tensor, poplar::Tensor> instanceNormParamGradients(
    poplar::Graph& graph, const poplar::Tensor& whitened, const poplar::Tensor& gradient,
    poplar::program::Sequence& prog, const poplar::Type& partialsType = poplar::FLOAT,
    const poplar::DebugContext& debugContext = {}, const poplar::OptionFlags& options = {}) {
  return gn::groupNormParamGradients(graph, whitened, gradient, prog, partialsType, debugContext,
                                     options);
}

inline poplar::Tensor instanceNormGradients(
    poplar::Graph& graph, const poplar::Tensor& whitened, const poplar::Tensor& gradient,
    const poplar::Tensor& inverseDeviation, const poplar::Tensor& gamma,
    poplar::program::Sequence& prog, const poplar::Type& partialsType = poplar::FLOAT,
    const poplar::DebugContext& debugContext = {}, const poplar::OptionFlags& options = {}) {
  return gn::groupNormGradients(graph, whitened, gradient, inverseDeviation, gamma, prog,
                                partialsType, debugContext, options);
}

}  // namespace popnn::in
