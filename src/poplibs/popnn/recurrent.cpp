#include <functional>

#include "poplibs/checks.hpp"
#include "poplibs/dense.hpp"
#include "poplin/MatMul.hpp"
#include "popnn/Gru.hpp"
#include "popnn/Lstm.hpp"
#include "popops/DynamicSlice.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Loop.hpp"
#include "popops/Zero.hpp"

namespace popnn {
namespace {

using abele::poplibs::check;
using poplar::DebugContext;
using poplar::Graph;
using poplar::OptionFlags;
using poplar::Tensor;
using poplar::program::Sequence;
using Sizes = std::vector<std::size_t>;
using namespace popops::expr;

/// What an LSTM and a GRU share.
class Layer {
 public:
  /// Updates the state, given one step's input times the input weights as [gates, batch, outputs].
  using Cell = std::function<void(const Tensor& projected, Sequence& body)>;

  Layer(Graph& graph, const rnn::RnnParams& params, const DebugContext& name,
        OptionFlags options = {})
      : graph_(graph), params_(params), name_(name.getPathName()), options_(std::move(options)) {
    check(params.layerSizes.size() == 2, "{}: the layer sizes must be [inputs, outputs], not {}",
          name_, params.layerSizes);
  }

  std::size_t inputs() const { return params_.layerSizes[0]; }
  std::size_t outputs() const { return params_.layerSizes[1]; }
  Sizes inputShape() const { return {params_.timeSteps, params_.batchSize, inputs()}; }
  Sizes stateShape() const { return {params_.batchSize, outputs()}; }

  Tensor create(const Sizes& shape) const {
    return abele::addVariable(graph_, abele::dataTypeOf(params_.dataType),
                              {shape.begin(), shape.end()}, abele::axisRange(0, std::ssize(shape)),
                              name_);
  }

  /// The gates lie side by side, so that one product serves them all.
  Tensor createWeights(std::size_t gates, std::size_t rows) const {
    return create({rows, gates, outputs()}).dimRoll(1);
  }

  void require(const Tensor& tensor, const Sizes& shape, std::string_view role) const {
    abele::poplibs::requireFloats(tensor, params_.dataType, {shape.begin(), shape.end()}, role,
                                  name_);
  }

  template <class Weights>
  void require(const Weights& weights, const Sizes& biasShape, const Tensor* intermediates) const {
    check(intermediates == nullptr,
          "{}: intermediates are not supported, since there is no backward pass", name_);
    require(weights.inputWeights, {biasShape[0], inputs(), outputs()}, "input weights");
    require(weights.outputWeights, {biasShape[0], outputs(), outputs()}, "output weights");
    require(weights.biases, biasShape, "biases");
  }

  Tensor stateFrom(const Tensor& initial, Sequence& prog) const {
    require(initial, stateShape(), "initial state");
    Tensor state = create(stateShape());
    prog.add(poplar::program::Copy(initial, state, false, name_));
    return state;
  }

  /// [rows, n] times [gates, n, outputs] gives [gates, rows, outputs].
  Tensor project(const Tensor& x, const Tensor& weights, Sequence& prog) const {
    return poplin::matMul(graph_, x, weights.dimRoll(1).flatten(1, 3), prog, name_, options_)
        .reshape({x.dim(0), weights.dim(0), outputs()})
        .dimRoll(1);
  }

  /// The layer's result. The cell leaves each step's output in `output`.
  Tensor run(const Tensor& input, const Tensor& inputWeights, const Tensor& output,
             const Cell& cell, Sequence& prog) const {
    require(input, inputShape(), "input");
    const Tensor projected = project(input.flatten(0, 2), inputWeights, prog)
                                 .reshapePartial(1, 2, {params_.timeSteps, params_.batchSize});
    Tensor result = params_.outputFullSequence
                        ? create({params_.timeSteps, params_.batchSize, outputs()})
                        : output;
    const auto step = [&](const Tensor& time) {
      Sequence body;
      cell(popops::dynamicSlice(graph_, projected, time, {1}, {1}, body, name_).squeeze({1}), body);
      if (params_.outputFullSequence)
        popops::dynamicUpdate(graph_, result, output.expand({0}), time, {0}, {1}, body, name_);
      return body;
    };
    prog.add(popops::countedLoop(graph_, params_.timeSteps, step, name_));
    return result;
  }

 private:
  Graph& graph_;
  const rnn::RnnParams& params_;
  std::string name_;
  OptionFlags options_;
};

Sizes biasShapeOf(const gru::GruParams& params, const Layer& layer) {
  return params.resetAfter ? Sizes{3, 2, layer.outputs()} : Sizes{3, layer.outputs()};
}

}  // namespace

namespace lstm {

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
  layer.require(weights, {4, layer.outputs()}, intermediates);
  const Tensor output = layer.stateFrom(initial.output, prog);
  const Tensor memory = layer.stateFrom(initial.cellState, prog);
  const auto cell = [&](const Tensor& projected, Sequence& body) {
    const Tensor recurrent = layer.project(output, weights.outputWeights, body);
    const Tensor gates = popops::map(
        graph, _1 + _2 + _3, {projected, recurrent, weights.biases.expand({1})}, body, name);
    const Any kept = Sigmoid(_1) * _5 + Sigmoid(_2) * Tanh(_3);
    popops::mapWithOutput(graph, {kept, Sigmoid(_4) * Tanh(kept)},
                          {gates[0], gates[1], gates[2], gates[3], memory},
                          std::vector{memory, output}, body, name);
  };
  return {layer.run(input, weights.inputWeights, output, cell, prog), memory};
}

}  // namespace lstm

namespace gru {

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
  layer.require(weights, biasShapeOf(params, layer), intermediates);
  const Tensor output = layer.stateFrom(initial, prog);
  const Tensor biases = params.resetAfter ? weights.biases : weights.biases.expand({1});
  const auto cell = [&](const Tensor& projected, Sequence& body) {
    const auto map = [&](const Any& formula, const std::vector<Tensor>& tensors) {
      return popops::map(graph, formula, tensors, body, name);
    };
    const Tensor fresh = map(_1 + _2, {projected, biases.slice(0, 1, 1)});
    Tensor recurrent =
        layer.project(output, weights.outputWeights.slice(0, params.resetAfter ? 3 : 2), body);
    if (params.resetAfter) recurrent = map(_1 + _2, {recurrent, biases.slice(1, 2, 1)});
    const Tensor gates = map(Sigmoid(_1 + _2), {fresh.slice(0, 2), recurrent.slice(0, 2)});
    Tensor recalled = map(_1 * _2, {gates[0], params.resetAfter ? recurrent[2] : output});
    if (!params.resetAfter)
      recalled = layer.project(recalled, weights.outputWeights.slice(2, 3), body)[0];
    popops::mapInPlace(graph, _2 * _1 + (1 - _2) * Tanh(_3 + _4),
                       {output, gates[1], fresh[2], recalled}, body, name);
  };
  return layer.run(input, weights.inputWeights, output, cell, prog);
}

}  // namespace gru
}  // namespace popnn
