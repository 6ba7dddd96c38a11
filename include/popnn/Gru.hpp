#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "poplin/PlanningCache.hpp"
#include "popnn/Rnn.hpp"

// The forward pass only. The options are those of a matrix product.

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

/// Each output is update * previous + (1 - update) * candidate. `intermediates` must be null.
poplar::Tensor gruFwd(poplar::Graph& graph, const GruParams& params, const poplar::Tensor& initial,
                      const poplar::Tensor& input, const GruWeights& weights,
                      poplar::Tensor* intermediates, poplar::program::Sequence& prog,
                      const poplar::DebugContext& debugContext = {},
                      const poplar::OptionFlags& options = {},
                      poplin::PlanningCache* cache = nullptr);

}  // namespace popnn::gru
