#pragma once

#include <utility>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

// As popnn/BatchNorm.hpp, but with statistics of shape [batch * groups]. Channel c is in group
// c % groups, unless the option groupNormStridedChannelGrouping is false: then groups are runs.

namespace popnn::gn {

std::pair<poplar::Tensor, poplar::Tensor> groupNormStatistics(
    poplar::Graph& graph, const poplar::Tensor& activations, float epsilon,
    poplar::program::Sequence& prog, unsigned groups, bool unbiased, bool stableAlgorithm = false,
    const poplar::Type& partialsType = poplar::FLOAT, const poplar::DebugContext& debugContext = {},
    const poplar::OptionFlags& options = {});
poplar::Tensor groupNormWhiten(poplar::Graph& graph, const poplar::Tensor& activations,
                               const poplar::Tensor& mean, const poplar::Tensor& inverseDeviation,
                               poplar::program::Sequence& prog,
                               const poplar::DebugContext& debugContext = {},
                               const poplar::OptionFlags& options = {});
std::pair<poplar::Tensor, poplar::Tensor> groupNormalise(
    poplar::Graph& graph, const poplar::Tensor& activations, const poplar::Tensor& gamma,
    const poplar::Tensor& beta, const poplar::Tensor& mean, const poplar::Tensor& inverseDeviation,
    poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {},
    const poplar::OptionFlags& options = {});
std::pair<poplar::Tensor, poplar::Tensor> groupNormParamGradients(
    poplar::Graph& graph, const poplar::Tensor& whitened, const poplar::Tensor& gradient,
    poplar::program::Sequence& prog, const poplar::Type& partialsType = poplar::FLOAT,
    const poplar::DebugContext& debugContext = {}, const poplar::OptionFlags& options = {});
poplar::Tensor groupNormGradients(poplar::Graph& graph, const poplar::Tensor& whitened,
                                  const poplar::Tensor& gradient,
                                  const poplar::Tensor& inverseDeviation,
                                  const poplar::Tensor& gamma, poplar::program::Sequence& prog,
                                  const poplar::Type& partialsType = poplar::FLOAT,
                                  const poplar::DebugContext& debugContext = {},
                                  const poplar::OptionFlags& options = {});

}  // namespace popnn::gn
