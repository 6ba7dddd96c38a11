#include "popnn/Gru.hpp"

#include "poplibs/cells.hpp"
#include "poplibs/popnn/recurrent.hpp"

namespace popnn::gru {
namespace {

using namespace abele::poplibs::recurrent;

Sizes biasShapeOf(const GruParams& params, const Layer& layer) {
  return params.resetAfter ? Sizes{3, 2, layer.outputs()} : Sizes{3, layer.outputs()};
}

/// What the forward pass keeps of each step. Recalled is the reset gate times the last output or,
/// with resetAfter, what that gate multiplies.
enum Part : std::size_t { Reset, Update, Candidate, LastOutput, Recalled, Parts };

/// With resetAfter, the gradients of the products with the output weights. Gates lie along `axis`.
Tensor behindReset(Graph& graph, const Tensor& ofGates, const Tensor& kept, unsigned axis,
                   Sequence& prog, const DebugContext& name) {
  const Tensor ofRecalled = popops::mul(graph, ofGates.slice(Candidate, Candidate + 1, axis),
                                        kept.slice(Reset, Reset + 1, axis), prog, name);
  return concat(ofGates.slice(0, Candidate, axis), ofRecalled, axis);
}

}  // namespace

Tensor createInput(Graph& graph, const GruParams& params, const DebugContext& debugContext,
                   const OptionFlags& /*options*/, poplin::PlanningCache* /*cache*/) {
  const Layer layer(graph, params, debugContext);
  return layer.create(layer.inputShape());
}

Tensor createInitialState(Graph& graph, const GruParams& params, const DebugContext& debugContext,
                          const OptionFlags& /*options*/, poplin::PlanningCache* /*cache*/) {
  const Layer layer(graph, params, debugContext);
  return layer.create(layer.stateShape());
}

GruWeights createWeights(Graph& graph, const GruParams& params, const DebugContext& debugContext,
                         const OptionFlags& /*options*/, poplin::PlanningCache* /*cache*/) {
  const Layer layer(graph, params, debugContext);
  return {layer.createWeights(3, layer.inputs()), layer.createWeights(3, layer.outputs()),
          layer.create(biasShapeOf(params, layer))};
}

Tensor gruFwd(Graph& graph, const GruParams& params, const Tensor& initial, const Tensor& input,
              const GruWeights& weights, Tensor* intermediates, Sequence& prog,
              const DebugContext& debugContext, const OptionFlags& options,
              poplin::PlanningCache* /*cache*/) {
  const DebugContext name(debugContext, "gruFwd");
  const Layer layer(graph, params, name, options);
  layer.require(weights, biasShapeOf(params, layer));
  const Tensor output = layer.stateFrom(&initial, "initial state", prog);
  const Tensor kept = intermediates != nullptr ? layer.createHistory(Parts) : Tensor();
  const Tensor biases = params.resetAfter ? weights.biases : weights.biases.expand({1});
  const auto cell = [&](const Tensor& projected, const Tensor& time, Sequence& body) {
    const auto map = [&](const Any& formula, const std::vector<Tensor>& tensors) {
      return popops::map(graph, formula, tensors, body, name);
    };
    const Tensor fresh = map(_1 + _2, {projected, biases.slice(0, 1, 1)});
    Tensor recurrent =
        layer.project(output, weights.outputWeights.slice(0, params.resetAfter ? 3 : 2), body);
    if (params.resetAfter) recurrent = map(_1 + _2, {recurrent, biases.slice(1, 2, 1)});
    const Tensor gates = map(Sigmoid(_1 + _2), {fresh.slice(0, 2), recurrent.slice(0, 2)});
    const Tensor recalled = params.resetAfter ? recurrent[2] : map(_1 * _2, {gates[Reset], output});
    const Tensor past = params.resetAfter
                            ? map(_1 * _2, {gates[Reset], recalled})
                            : layer.project(recalled, weights.outputWeights.slice(2, 3), body)[0];
    const Tensor candidate = map(Tanh(_1 + _2), {fresh[2], past});
    if (kept.valid())
      layer.put(concat(gates, stack({candidate, output, recalled})), kept, time, body);
    popops::mapInPlace(graph, abele::poplibs::gruCell<Any>(_1, _2, [] { return _3; }),
                       {output, gates[Update], candidate}, body, name);
  };
  Tensor result = layer.forward(input, weights.inputWeights, output, cell, prog);
  if (intermediates != nullptr) *intermediates = kept;
  return result;
}

Tensor gruBwd(Graph& graph, const GruParams& params, Sequence& prog, const Tensor& /*initial*/,
              const Tensor& intermediates, const GruWeights& weights, const Tensor& /*input*/,
              const Tensor& /*output*/, const Tensor& outputGradient, Tensor* inputGradient,
              Tensor* backwardIntermediates, const DebugContext& debugContext,
              const OptionFlags& options, poplin::PlanningCache* /*cache*/) {
  const DebugContext name(debugContext, "gruBwd");
  const Layer layer(graph, params, name, options);
  layer.require(weights, biasShapeOf(params, layer));
  layer.require(intermediates, layer.historyShape(Parts), "intermediates");
  const Tensor history = layer.createHistory(3);
  const auto step = [&](const Tensor& ofOutput, const Tensor& time, Sequence& body) {
    const Tensor kept = layer.at(intermediates, time, body);
    const Tensor ofGates = layer.createWeights(3, params.batchSize);
    popops::mapWithOutput(
        graph, {_1 * (_4 - _3) * sigmoidSlope(_2), _1 * (1 - _2) * tanhSlope(_3), _1 * _2},
        {ofOutput, kept[Update], kept[Candidate], kept[LastOutput]},
        {ofGates[Update], ofGates[Candidate], ofOutput}, body, name);
    Tensor throughWeights;
    if (params.resetAfter) {
      popops::mapWithOutput(graph, _1 * _2 * sigmoidSlope(_3),
                            {ofGates[Candidate], kept[Recalled], kept[Reset]}, ofGates[Reset], body,
                            name);
      throughWeights = layer.projectBack(behindReset(graph, ofGates, kept, 0, body, name),
                                         weights.outputWeights, body);
    } else {
      const Tensor ofRecalled =
          layer.projectBack(ofGates.slice(2, 3), weights.outputWeights.slice(2, 3), body);
      popops::mapWithOutput(graph, {_1 * _2 * sigmoidSlope(_3), _4 + _1 * _3},
                            {ofRecalled, kept[LastOutput], kept[Reset], ofOutput},
                            std::vector{ofGates[Reset], ofOutput}, body, name);
      throughWeights =
          layer.projectBack(ofGates.slice(0, 2), weights.outputWeights.slice(0, 2), body);
    }
    popops::addInPlace(graph, ofOutput, throughWeights, body, name);
    layer.put(ofGates, history, time, body);
  };
  Tensor ofInitial = layer.backward(outputGradient, step, prog);
  if (inputGradient != nullptr)
    *inputGradient = layer.inputGradient(history, weights.inputWeights, prog);
  if (backwardIntermediates != nullptr) *backwardIntermediates = history;
  return ofInitial;
}

GruWeights gruWU(Graph& graph, const GruParams& params, Sequence& prog, const Tensor& /*initial*/,
                 const Tensor& intermediates, const Tensor& backwardIntermediates,
                 const GruWeights& /*weights*/, const Tensor& input, const Tensor& /*output*/,
                 const DebugContext& debugContext, const OptionFlags& options,
                 poplin::PlanningCache* /*cache*/) {
  const DebugContext name(debugContext, "gruWU");
  const Layer layer(graph, params, name, options);
  const Tensor& history = backwardIntermediates;
  layer.require(input, layer.inputShape(), "input");
  layer.require(intermediates, layer.historyShape(Parts), "intermediates");
  layer.require(history, layer.historyShape(3), "backward intermediates");
  const Tensor parts = intermediates.dimRoll(1);
  GruWeights gradients{.inputWeights = layer.weightGradient(history, input, prog),
                       .biases = layer.biasGradient(history, prog)};
  if (params.resetAfter) {
    const Tensor behind = behindReset(graph, history, intermediates, 1, prog, name);
    gradients.outputWeights = layer.weightGradient(behind, parts[LastOutput], prog);
    gradients.biases = stack({gradients.biases, layer.biasGradient(behind, prog)}).dimRoll(1);
  } else {
    const Tensor ofGates = layer.weightGradient(history.slice(0, 2, 1), parts[LastOutput], prog);
    gradients.outputWeights =
        concat(ofGates, layer.weightGradient(history.slice(2, 3, 1), parts[Recalled], prog));
  }
  return gradients;
}

Tensor gruBwdWithWU(Graph& graph, const GruParams& params, Sequence& prog, const Tensor& initial,
                    const Tensor& intermediates, const GruWeights& weights, const Tensor& input,
                    const Tensor& output, const Tensor& outputGradient, Tensor* inputGradient,
                    GruWeights& weightGradients, const DebugContext& debugContext,
                    const OptionFlags& options, poplin::PlanningCache* /*cache*/) {
  Tensor history;
  Tensor gradient = gruBwd(graph, params, prog, initial, intermediates, weights, input, output,
                           outputGradient, inputGradient, &history, debugContext, options);
  weightGradients = gruWU(graph, params, prog, initial, intermediates, history, weights, input,
                          output, debugContext, options);
  return gradient;
}

}  // namespace popnn::gru
