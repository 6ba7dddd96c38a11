#include "popnn/Lstm.hpp"

#include "poplibs/cells.hpp"
#include "poplibs/popnn/recurrent.hpp"

namespace popnn::lstm {
namespace {

using namespace abele::poplibs::recurrent;

/// What the forward pass keeps of each step: its gates, and the state before it.
enum Part : std::size_t { Forget, Input, Candidate, Output, LastMemory, LastOutput, Parts };

/// Of the parts, in that order.
abele::poplibs::LstmCell<Any> nextState() {
  return abele::poplibs::lstmCell<Any>(
      _5, _1, _2, [] { return _3; }, [](const Any&) { return _4; }, Tanh);
}

}  // namespace

Tensor createInput(Graph& graph, const LstmParams& params, const DebugContext& debugContext,
                   const OptionFlags& /*options*/, poplin::PlanningCache* /*cache*/) {
  const Layer layer(graph, params, debugContext);
  return layer.create(layer.inputShape());
}

LstmState createInitialState(Graph& graph, const LstmParams& params,
                             const DebugContext& debugContext, const OptionFlags& /*options*/,
                             poplin::PlanningCache* /*cache*/) {
  const Layer layer(graph, params, debugContext);
  return {layer.create(layer.stateShape()), layer.create(layer.stateShape())};
}

LstmWeights createWeights(Graph& graph, const LstmParams& params, const DebugContext& debugContext,
                          const OptionFlags& /*options*/, poplin::PlanningCache* /*cache*/) {
  const Layer layer(graph, params, debugContext);
  return {layer.createWeights(4, layer.inputs()), layer.createWeights(4, layer.outputs()),
          layer.create({4, layer.outputs()})};
}

void zeroInitialState(Graph& graph, const LstmState& state, Sequence& prog,
                      const DebugContext& debugContext) {
  popops::zero(graph, state.output, prog, debugContext);
  popops::zero(graph, state.cellState, prog, debugContext);
}

std::pair<Tensor, Tensor> lstmFwd(Graph& graph, const LstmParams& params, const LstmState& initial,
                                  const Tensor& input, const LstmWeights& weights,
                                  Tensor* intermediates, Sequence& prog,
                                  const DebugContext& debugContext, const OptionFlags& options,
                                  poplin::PlanningCache* /*cache*/) {
  const DebugContext name(debugContext, "lstmFwd");
  const Layer layer(graph, params, name, options);
  layer.require(weights, {4, layer.outputs()});
  const Tensor output = layer.stateFrom(&initial.output, "initial state", prog);
  const Tensor memory = layer.stateFrom(&initial.cellState, "initial state", prog);
  const Tensor kept = intermediates != nullptr ? layer.createHistory(Parts) : Tensor();
  const auto cell = [&](const Tensor& projected, const Tensor& time, Sequence& body) {
    const Tensor recurrent = layer.project(output, weights.outputWeights, body);
    const Tensor sums = popops::map(graph, _1 + _2 + _3,
                                    {projected, recurrent, weights.biases.expand({1})}, body, name);
    std::vector parts = popops::map(graph, {Sigmoid(_1), Sigmoid(_2), Tanh(_3), Sigmoid(_4)},
                                    {sums[0], sums[1], sums[2], sums[3]}, body, name);
    parts.insert(parts.end(), {memory, output});
    if (kept.valid()) layer.put(stack(parts), kept, time, body);
    const auto next = nextState();
    popops::mapWithOutput(graph, {next.memory, next.output}, parts, std::vector{memory, output},
                          body, name);
  };
  const Tensor result = layer.forward(input, weights.inputWeights, output, cell, prog);
  if (intermediates != nullptr) *intermediates = kept;
  return {result, memory};
}

LstmState lstmBwd(Graph& graph, const LstmParams& params, Sequence& prog,
                  const LstmState& /*initial*/, const Tensor& intermediates,
                  const LstmWeights& weights, const Tensor& /*input*/, const Tensor& /*output*/,
                  const Tensor& outputGradient, const Tensor* lastCellStateGradient,
                  Tensor* inputGradient, Tensor* backwardIntermediates,
                  const DebugContext& debugContext, const OptionFlags& options,
                  poplin::PlanningCache* /*cache*/) {
  const DebugContext name(debugContext, "lstmBwd");
  const Layer layer(graph, params, name, options);
  layer.require(weights, {4, layer.outputs()});
  layer.require(intermediates, layer.historyShape(Parts), "intermediates");
  const Tensor ofMemory = layer.stateFrom(lastCellStateGradient, "cell state's gradient", prog);
  const Tensor history = layer.createHistory(4);
  const auto step = [&](const Tensor& ofOutput, const Tensor& time, Sequence& body) {
    const Tensor kept = layer.at(intermediates, time, body);
    const Tensor ofGates = layer.createWeights(4, params.batchSize);
    const Any shown = Tanh(nextState().memory);
    const Any ofNext = _7 + _6 * _4 * tanhSlope(shown);
    popops::mapWithOutput(
        graph,
        {ofNext * _5 * sigmoidSlope(_1), ofNext * _3 * sigmoidSlope(_2),
         ofNext * _2 * tanhSlope(_3), _6 * shown * sigmoidSlope(_4), ofNext * _1},
        {kept[Forget], kept[Input], kept[Candidate], kept[Output], kept[LastMemory], ofOutput,
         ofMemory},
        {ofGates[Forget], ofGates[Input], ofGates[Candidate], ofGates[Output], ofMemory}, body,
        name);
    layer.put(ofGates, history, time, body);
    body.add(Copy(layer.projectBack(ofGates, weights.outputWeights, body), ofOutput, false, name));
  };
  const Tensor ofOutput = layer.backward(outputGradient, step, prog);
  if (inputGradient != nullptr)
    *inputGradient = layer.inputGradient(history, weights.inputWeights, prog);
  if (backwardIntermediates != nullptr) *backwardIntermediates = history;
  return {ofOutput, ofMemory};
}

LstmWeights lstmWU(Graph& graph, const LstmParams& params, Sequence& prog,
                   const LstmState& /*initial*/, const Tensor& intermediates,
                   const Tensor& backwardIntermediates, const LstmWeights& /*weights*/,
                   const Tensor& input, const Tensor& /*output*/, const DebugContext& debugContext,
                   const OptionFlags& options, poplin::PlanningCache* /*cache*/) {
  const Layer layer(graph, params, {debugContext, "lstmWU"}, options);
  layer.require(input, layer.inputShape(), "input");
  layer.require(intermediates, layer.historyShape(Parts), "intermediates");
  layer.require(backwardIntermediates, layer.historyShape(4), "backward intermediates");
  return {layer.weightGradient(backwardIntermediates, input, prog),
          layer.weightGradient(backwardIntermediates, intermediates.dimRoll(1)[LastOutput], prog),
          layer.biasGradient(backwardIntermediates, prog)};
}

LstmState lstmBwdWithWU(Graph& graph, const LstmParams& params, Sequence& prog,
                        const LstmState& initial, const Tensor& intermediates,
                        const LstmWeights& weights, const Tensor& input, const Tensor& output,
                        const Tensor& outputGradient, const Tensor* lastCellStateGradient,
                        Tensor* inputGradient, LstmWeights& weightGradients,
                        const DebugContext& debugContext, const OptionFlags& options,
                        poplin::PlanningCache* /*cache*/) {
  Tensor history;
  LstmState gradient =
      lstmBwd(graph, params, prog, initial, intermediates, weights, input, output, outputGradient,
              lastCellStateGradient, inputGradient, &history, debugContext, options);
  weightGradients = lstmWU(graph, params, prog, initial, intermediates, history, weights, input,
                           output, debugContext, options);
  return gradient;
}

}  // namespace popnn::lstm
