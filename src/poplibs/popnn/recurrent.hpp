#pragma once

#include <functional>

#include "poplibs/checks.hpp"
#include "poplibs/dense.hpp"
#include "poplin/MatMul.hpp"
#include "popnn/Rnn.hpp"
#include "popops/DynamicSlice.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Loop.hpp"
#include "popops/Reduce.hpp"
#include "popops/Zero.hpp"

namespace abele::poplibs::recurrent {

using poplar::DebugContext;
using poplar::Graph;
using poplar::OptionFlags;
using poplar::Tensor;
using poplar::program::Copy;
using poplar::program::Sequence;
using Sizes = std::vector<std::size_t>;
using namespace popops::expr;

/// What an LSTM and a GRU share.
///
/// A history is [timeSteps, parts, batch, outputs], where a part is a gate or a state.
class Layer {
 public:
  using Step = std::function<void(const Tensor& given, const Tensor& time, Sequence& body)>;

  Layer(Graph& graph, const popnn::rnn::RnnParams& params, const DebugContext& name,
        OptionFlags options = {})
      : graph_(graph), params_(params), name_(name.getPathName()), options_(std::move(options)) {
    check(params.layerSizes.size() == 2, "{}: the layer sizes must be [inputs, outputs], not {}",
          name_, params.layerSizes);
  }

  std::size_t inputs() const { return params_.layerSizes[0]; }
  std::size_t outputs() const { return params_.layerSizes[1]; }
  Sizes inputShape() const { return {params_.timeSteps, params_.batchSize, inputs()}; }
  Sizes stateShape() const { return {params_.batchSize, outputs()}; }
  Sizes historyShape(std::size_t parts) const {
    return {params_.timeSteps, parts, params_.batchSize, outputs()};
  }

  Tensor create(const Sizes& shape) const {
    return addVariable(graph_, dataTypeOf(params_.dataType), {shape.begin(), shape.end()},
                       axisRange(0, std::ssize(shape)), name_);
  }

  /// The gates lie side by side, so that one product serves them all.
  Tensor createWeights(std::size_t gates, std::size_t rows) const {
    return create({rows, gates, outputs()}).dimRoll(1);
  }

  Tensor createHistory(std::size_t parts) const {
    return create({params_.timeSteps, params_.batchSize, parts, outputs()}).dimRoll(2, 1);
  }

  void require(const Tensor& tensor, const Sizes& shape, std::string_view role) const {
    check(tensor.valid(), "{}: no tensor was given for the {}", name_, role);
    requireFloats(tensor, params_.dataType, {shape.begin(), shape.end()}, role, name_);
  }

  template <class Weights>
  void require(const Weights& weights, const Sizes& biasShape) const {
    require(weights.inputWeights, {biasShape[0], inputs(), outputs()}, "input weights");
    require(weights.outputWeights, {biasShape[0], outputs(), outputs()}, "output weights");
    require(weights.biases, biasShape, "biases");
  }

  /// A copy of `start`, or zeros if that is null.
  Tensor stateFrom(const Tensor* start, std::string_view role, Sequence& prog) const {
    Tensor state = create(stateShape());
    if (start == nullptr) {
      popops::zero(graph_, state, prog, name_);
    } else {
      require(*start, stateShape(), role);
      prog.add(Copy(*start, state, false, name_));
    }
    return state;
  }

  Tensor at(const Tensor& sequence, const Tensor& time, Sequence& body) const {
    return popops::dynamicSlice(graph_, sequence, time, {0}, {1}, body, name_)[0];
  }
  void put(const Tensor& value, const Tensor& sequence, const Tensor& time, Sequence& body) const {
    popops::dynamicUpdate(graph_, sequence, value.expand({0}), time, {0}, {1}, body, name_);
  }

  /// [rows, n] times [gates, n, outputs] gives [gates, rows, outputs].
  Tensor project(const Tensor& x, const Tensor& weights, Sequence& prog) const {
    return poplin::matMul(graph_, x, weights.dimRoll(1).flatten(1, 3), prog, name_, options_)
        .reshape({x.dim(0), weights.dim(0), outputs()})
        .dimRoll(1);
  }

  /// The gradient of that x, from the gradient of its result.
  Tensor projectBack(const Tensor& gradient, const Tensor& weights, Sequence& prog) const {
    return poplin::matMul(graph_, gradient.dimRoll(1).flatten(1, 3),
                          weights.dimRoll(1).flatten(1, 3).transpose(), prog, name_, options_);
  }

  /// These take the history of the gates' gradients, and sum over all steps in one go.
  Tensor inputGradient(const Tensor& history, const Tensor& weights, Sequence& prog) const {
    return projectBack(byGate(history), weights, prog).reshape(inputShape());
  }
  /// `x` is what the weights multiplied: [timeSteps, batch, n].
  Tensor weightGradient(const Tensor& history, const Tensor& x, Sequence& prog) const {
    return project(x.flatten(0, 2).transpose(), byGate(history), prog);
  }
  Tensor biasGradient(const Tensor& history, Sequence& prog) const {
    return popops::reduce(graph_, history, {0, 2}, popops::Operation::ADD, prog, name_);
  }

  /// The layer's result. The cell is given a step's input times the input weights, as
  /// [gates, batch, outputs], and leaves the step's output in `output`.
  Tensor forward(const Tensor& input, const Tensor& inputWeights, const Tensor& output,
                 const Step& cell, Sequence& prog) const {
    require(input, inputShape(), "input");
    const Tensor projected = project(input.flatten(0, 2), inputWeights, prog)
                                 .reshapePartial(1, 2, {params_.timeSteps, params_.batchSize})
                                 .dimRoll(1);
    Tensor result = params_.outputFullSequence ? create(sequenceShape()) : output;
    repeat(prog, [&](const Tensor& time, Sequence& body) {
      cell(at(projected, time, body), time, body);
      if (params_.outputFullSequence) put(output, result, time, body);
    });
    return result;
  }

  /// The gradient of the initial output. From the last step to the first, `step` turns the
  /// gradient of the step's output into that of the output before it, in place.
  Tensor backward(const Tensor& ofResult, const Step& step, Sequence& prog) const {
    const bool isSequence = params_.outputFullSequence;
    if (isSequence) require(ofResult, sequenceShape(), "output gradient");
    Tensor gradient = stateFrom(isSequence ? nullptr : &ofResult, "output gradient", prog);
    repeat(prog, [&](const Tensor& turn, Sequence& body) {
      const auto last = static_cast<unsigned>(params_.timeSteps - 1);
      const Tensor time = popops::sub(graph_, last, turn, body, name_);
      if (isSequence) popops::addInPlace(graph_, gradient, at(ofResult, time, body), body, name_);
      step(gradient, time, body);
    });
    return gradient;
  }

 private:
  Sizes sequenceShape() const { return {params_.timeSteps, params_.batchSize, outputs()}; }
  static Tensor byGate(const Tensor& history) { return history.dimRoll(1).flatten(1, 3); }

  template <class Turn>
  void repeat(Sequence& prog, const Turn& step) const {
    const auto turn = [&](const Tensor& index) {
      Sequence body;
      step(index, body);
      return body;
    };
    prog.add(popops::countedLoop(graph_, params_.timeSteps, turn, name_));
  }

  Graph& graph_;
  const popnn::rnn::RnnParams& params_;
  std::string name_;
  OptionFlags options_;
};

/// The parts, along a new first dimension.
inline Tensor stack(std::vector<Tensor> parts) {
  for (Tensor& part : parts) part = part.expand({0});
  return concat(parts);
}

/// The slopes of the gates, from their values.
inline Any sigmoidSlope(const Any& y) { return y * (1 - y); }
inline Any tanhSlope(const Any& y) { return (1 - y) * (1 + y); }

}  // namespace abele::poplibs::recurrent
