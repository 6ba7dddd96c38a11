#pragma once

#include <utility>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "poplin/PlanningCache.hpp"
#include "popnn/Rnn.hpp"

// The options are those of a matrix product.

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

/// The output, and the last cell state. Unless `intermediates` is null, it is set to what the
/// backward pass needs.
std::pair<poplar::Tensor, poplar::Tensor> lstmFwd(
    poplar::Graph& graph, const LstmParams& params, const LstmState& initial,
    const poplar::Tensor& input, const LstmWeights& weights, poplar::Tensor* intermediates,
    poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {},
    const poplar::OptionFlags& options = {}, poplin::PlanningCache* cache = nullptr);

/// The gradient of the initial state. Each pointer may be null. `inputGradient` is set to a new
/// tensor, and so is `backwardIntermediates`, which lstmWU needs.
LstmState lstmBwd(poplar::Graph& graph, const LstmParams& params, poplar::program::Sequence& prog,
                  const LstmState& initial, const poplar::Tensor& intermediates,
                  const LstmWeights& weights, const poplar::Tensor& input,
                  const poplar::Tensor& output, const poplar::Tensor& outputGradient,
                  const poplar::Tensor* lastCellStateGradient, poplar::Tensor* inputGradient,
                  poplar::Tensor* backwardIntermediates,
                  const poplar::DebugContext& debugContext = {},
                  const poplar::OptionFlags& options = {}, poplin::PlanningCache* cache = nullptr);

/// The gradients of the weights, which it does not change.
LstmWeights lstmWU(poplar::Graph& graph, const LstmParams& params, poplar::program::Sequence& prog,
                   const LstmState& initial, const poplar::Tensor& intermediates,
                   const poplar::Tensor& backwardIntermediates, const LstmWeights& weights,
                   const poplar::Tensor& input, const poplar::Tensor& output,
                   const poplar::DebugContext& debugContext = {},
                   const poplar::OptionFlags& options = {}, poplin::PlanningCache* cache = nullptr);

/// Both of those.
LstmState lstmBwdWithWU(poplar::Graph& graph, const LstmParams& params,
                        poplar::program::Sequence& prog, const LstmState& initial,
                        const poplar::Tensor& intermediates, const LstmWeights& weights,
                        const poplar::Tensor& input, const poplar::Tensor& output,
                        const poplar::Tensor& outputGradient,
                        const poplar::Tensor* lastCellStateGradient, poplar::Tensor* inputGradient,
                        LstmWeights& weightGradients, const poplar::DebugContext& debugContext = {},
                        const poplar::OptionFlags& options = {},
                        poplin::PlanningCache* cache = nullptr);

}  // namespace popnn::lstm
