#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "poplin/PlanningCache.hpp"
#include "popnn/Rnn.hpp"

// The options are those of a matrix product.

namespace popnn::gru {

struct GruParams : rnn::RnnParams {
  using RnnParams::RnnParams;

  /// The reset gate applies after the product with the output weights. The biases are then
  /// [3, 2, outputs]: for the input's product, and for the output's.
  bool resetAfter = false;
};

/// [3, inputs, outputs], [3, outputs, outputs] and [3, outputs]: reset, update, candidate.
struct GruWeights {
  poplar::Tensor inputWeights;
  poplar::Tensor outputWeights;
  poplar::Tensor biases;
};

poplar::Tensor createInput(poplar::Graph& graph, const GruParams& params,
                           const poplar::DebugContext& debugContext = {},
                           const poplar::OptionFlags& options = {},
                           poplin::PlanningCache* cache = nullptr);
poplar::Tensor createInitialState(poplar::Graph& graph, const GruParams& params,
                                  const poplar::DebugContext& debugContext = {},
                                  const poplar::OptionFlags& options = {},
                                  poplin::PlanningCache* cache = nullptr);
GruWeights createWeights(poplar::Graph& graph, const GruParams& params,
                         const poplar::DebugContext& debugContext = {},
                         const poplar::OptionFlags& options = {},
                         poplin::PlanningCache* cache = nullptr);

/// Each output is update * previous + (1 - update) * candidate. Unless `intermediates` is null, it
/// is set to what the backward pass needs.
poplar::Tensor gruFwd(poplar::Graph& graph, const GruParams& params, const poplar::Tensor& initial,
                      const poplar::Tensor& input, const GruWeights& weights,
                      poplar::Tensor* intermediates, poplar::program::Sequence& prog,
                      const poplar::DebugContext& debugContext = {},
                      const poplar::OptionFlags& options = {},
                      poplin::PlanningCache* cache = nullptr);

/// The gradient of the initial state. Each pointer may be null. `inputGradient` is set to a new
/// tensor, and so is `backwardIntermediates`, which gruWU needs.
poplar::Tensor gruBwd(poplar::Graph& graph, const GruParams& params,
                      poplar::program::Sequence& prog, const poplar::Tensor& initial,
                      const poplar::Tensor& intermediates, const GruWeights& weights,
                      const poplar::Tensor& input, const poplar::Tensor& output,
                      const poplar::Tensor& outputGradient, poplar::Tensor* inputGradient,
                      poplar::Tensor* backwardIntermediates,
                      const poplar::DebugContext& debugContext = {},
                      const poplar::OptionFlags& options = {},
                      poplin::PlanningCache* cache = nullptr);

/// The gradients of the weights, which it does not change.
GruWeights gruWU(poplar::Graph& graph, const GruParams& params, poplar::program::Sequence& prog,
                 const poplar::Tensor& initial, const poplar::Tensor& intermediates,
                 const poplar::Tensor& backwardIntermediates, const GruWeights& weights,
                 const poplar::Tensor& input, const poplar::Tensor& output,
                 const poplar::DebugContext& debugContext = {},
                 const poplar::OptionFlags& options = {}, poplin::PlanningCache* cache = nullptr);

/// Both of those.
poplar::Tensor gruBwdWithWU(poplar::Graph& graph, const GruParams& params,
                            poplar::program::Sequence& prog, const poplar::Tensor& initial,
                            const poplar::Tensor& intermediates, const GruWeights& weights,
                            const poplar::Tensor& input, const poplar::Tensor& output,
                            const poplar::Tensor& outputGradient, poplar::Tensor* inputGradient,
                            GruWeights& weightGradients,
                            const poplar::DebugContext& debugContext = {},
                            const poplar::OptionFlags& options = {},
                            poplin::PlanningCache* cache = nullptr);

}  // namespace popnn::gru
