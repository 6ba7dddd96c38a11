#pragma once

#include <utility>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "poplin/PlanningCache.hpp"
#include "popnn/Rnn.hpp"

// The forward pass only. The options are those of a matrix product.

namespace popnn::lstm {

struct LstmParams : rnn::RnnParams {
  using RnnParams::RnnParams;
};

/// Each is [batch, outputs].
struct LstmState {
  poplar::Tensor output;
  poplar::Tensor cellState;
};

/// [4, inputs, outputs], [4, outputs, outputs] and [4, outputs]: forget, input, candidate, output.
struct LstmWeights {
  poplar::Tensor inputWeights;
  poplar::Tensor outputWeights;
  poplar::Tensor biases;
};

poplar::Tensor createInput(poplar::Graph& graph, const LstmParams& params,
                           const poplar::DebugContext& debugContext = {},
                           const poplar::OptionFlags& options = {},
                           poplin::PlanningCache* cache = nullptr);
LstmState createInitialState(poplar::Graph& graph, const LstmParams& params,
                             const poplar::DebugContext& debugContext = {},
                             const poplar::OptionFlags& options = {},
                             poplin::PlanningCache* cache = nullptr);
LstmWeights createWeights(poplar::Graph& graph, const LstmParams& params,
                          const poplar::DebugContext& debugContext = {},
                          const poplar::OptionFlags& options = {},
                          poplin::PlanningCache* cache = nullptr);
void zeroInitialState(poplar::Graph& graph, const LstmState& state, poplar::program::Sequence& prog,
                      const poplar::DebugContext& debugContext = {});

/// The output, and the last cell state. `intermediates` must be null.
std::pair<poplar::Tensor, poplar::Tensor> lstmFwd(
    poplar::Graph& graph, const LstmParams& params, const LstmState& initial,
    const poplar::Tensor& input, const LstmWeights& weights, poplar::Tensor* intermediates,
    poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {},
    const poplar::OptionFlags& options = {}, poplin::PlanningCache* cache = nullptr);

}  // namespace popnn::lstm
