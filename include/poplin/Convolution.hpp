// Convolutions of any rank and float type. Activations are [batch, groups * channels, field...],
// and weights [groups, output channels, input channels, kernel...].
//
// Any view will do as an operand. The tensors that these calls make are laid out as the kernels
// want them, so passing them on costs no copy. The options are those of poplin/MatMul.hpp.

#pragma once

#include "poplar/Graph.hpp"
#include "poplar/OptionFlags.hpp"
#include "poplar/Program.hpp"
#include "poplin/ConvParams.hpp"
#include "poplin/PlanningCache.hpp"

namespace poplin {

poplar::Tensor createInput(poplar::Graph& graph, const ConvParams& params,
                           const poplar::DebugContext& debugContext = {},
                           const poplar::OptionFlags& options = {}, PlanningCache* cache = nullptr);
poplar::Tensor createWeights(poplar::Graph& graph, const ConvParams& params,
                             const poplar::DebugContext& debugContext = {},
                             const poplar::OptionFlags& options = {},
                             PlanningCache* cache = nullptr);
/// One element for each channel of the activations.
poplar::Tensor createBiases(poplar::Graph& graph, const poplar::Tensor& activations,
                            const poplar::DebugContext& debugContext = "biases");

/// With `transposeAndFlipWeights`, the weights' channel axes are swapped and their kernel reversed
/// first. With getGradientParams(forward), that turns an output's gradient into the input's.
poplar::Tensor convolution(poplar::Graph& graph, const poplar::Tensor& input,
                           const poplar::Tensor& weights, const ConvParams& params,
                           bool transposeAndFlipWeights, poplar::program::Sequence& prog,
                           const poplar::DebugContext& debugContext = {},
                           const poplar::OptionFlags& options = {}, PlanningCache* cache = nullptr);

/// The weights' gradient, given the forward pass's parameters and input.
poplar::Tensor calculateWeightDeltas(poplar::Graph& graph, const poplar::Tensor& outputGradient,
                                     const poplar::Tensor& input, const ConvParams& params,
                                     poplar::program::Sequence& prog,
                                     const poplar::DebugContext& debugContext = {},
                                     const poplar::OptionFlags& options = {},
                                     PlanningCache* cache = nullptr);

/// In place, along axis 1.
void addBias(poplar::Graph& graph, const poplar::Tensor& activations, const poplar::Tensor& biases,
             poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {});

}  // namespace poplin
