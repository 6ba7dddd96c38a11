// RNN, GRU and LSTM. The inputs of all steps meet their weights in one product, before the loop.

#include <functional>
#include <map>
#include <span>

#include "graph/ir/counted_ops.hpp"
#include "graph/ir/loop.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/sequences.hpp"
#include "poplibs/cells.hpp"

namespace abele::ops {
namespace {

using Activation = std::function<Value(Value)>;
using Names = std::vector<std::string>;

/// The node's functions, for all directions. Each takes as many alphas and betas as it has.
std::vector<Activation> activationsOf(const Node& n, const Names& usual, std::int64_t directions) {
  static const std::map<std::string, int> parameterCounts{
      {"Relu", 0},        {"Tanh", 0},   {"Sigmoid", 0},   {"Softsign", 0},
      {"Softplus", 0},    {"Elu", 1},    {"LeakyRelu", 1}, {"ThresholdedRelu", 1},
      {"HardSigmoid", 2}, {"Affine", 2}, {"ScaledTanh", 2}};
  Names names;
  for (std::int64_t i = 0; i < directions; ++i)
    names.insert(names.end(), usual.begin(), usual.end());
  if (n.has("activations")) {
    const auto* given = std::get_if<Names>(&n.attributes().at("activations"));
    require(given != nullptr && given->size() >= names.size(), "'activations' must be {} names",
            names.size());
    names = *given;
  }
  std::map<std::string, std::vector<double>> unused;
  for (const std::string key : {"alpha", "beta"})
    unused[key] = n.reals("activation_" + key, std::vector<double>());

  std::vector<Activation> functions;
  for (const std::string& name : names) {
    require(parameterCounts.contains(name), "there is no activation '{}'", name);
    Attributes parameters;
    for (auto& [key, values] : unused) {
      if (parameterCounts.at(name) < (key == "alpha" ? 1 : 2) || values.empty()) continue;
      parameters[key] = values.front();
      values.erase(values.begin());
    }
    functions.emplace_back([&n, name, parameters](Value x) {
      const auto parameter = [&](const std::string& key, double otherwise) {
        return parameters.contains(key) ? std::get<double>(parameters.at(key)) : otherwise;
      };
      if (n.has("clip")) x = clip(x, -n.real("clip"), n.real("clip"));
      if (name == "Affine") return x * parameter("alpha", 1) + parameter("beta", 0);
      if (name == "ScaledTanh") return tanh(x * parameter("beta", 1)) * parameter("alpha", 1);
      return call(name, x, parameters);
    });
  }
  return functions;
}

/// What one direction of a layer has for each step.
struct Cell {
  const Node& node;
  std::span<const Activation> activation;
  /// The recurrent weights, transposed.
  Value weights;
  /// That of the input, and that of the state.
  Values biases;
  Value peepholes;
  Value (*factor)(Value);

  /// What the gates get from a step's input, which has met its weights, and from the state.
  Value sum(Value x, Value h) const {
    return x + matMul(factor(h), weights) + (biases[0] + biases[1]);
  }
};

Values plainStep(const Cell& cell, Value x, const Values& state) {
  return cell.activation[0](cell.sum(x, state[0]));
}

Values gruStep(const Cell& cell, Value x, const Values& state) {
  const Value h = state[0];
  const std::int64_t width = h.shape()[1];
  // What is for the two gates, and what is for the candidate.
  const auto apart = [&](Value all) { return split(all, -1, {2 * width, width}); };
  const bool resetsLast = cell.node.flag("linear_before_reset");
  const Values given = apart(x + (resetsLast ? cell.biases[0] : cell.biases[0] + cell.biases[1]));
  const Values weights = apart(cell.weights);
  const Values recalled =
      resetsLast ? apart(matMul(h, cell.weights) + cell.biases[1]) : Values(matMul(h, weights[0]));
  const Values gates = splitEvenly(cell.activation[0](given[0] + recalled[0]), -1, 2);
  return poplibs::gruCell(h, gates[0], [&] {
    return cell.activation[1](
        given[1] + (resetsLast ? gates[1] * recalled[1] : matMul(gates[1] * h, weights[1])));
  });
}

Values lstmStep(const Cell& cell, Value x, const Values& state) {
  // In ONNX's order: input, output, forget, candidate.
  const Values gates = splitEvenly(cell.sum(x, state[0]), -1, 4);
  const auto gate = [&](std::int64_t index, Value memory) {
    const std::int64_t width = memory.shape()[1];
    if (!cell.peepholes) return cell.activation[0](gates[index]);
    return cell.activation[0](
        gates[index] + slice(cell.peepholes, 0, index * width, (index + 1) * width) * memory);
  };
  const Value input = gate(0, state[1]);
  const Value forget = cell.node.flag("input_forget") ? 1 - input : gate(2, state[1]);
  const auto next = poplibs::lstmCell(
      state[1], forget, input, [&] { return cell.activation[1](gates[3]); },
      [&](Value memory) { return gate(1, memory); }, cell.activation[2]);
  return {next.output, next.memory};
}

struct Kind {
  std::int64_t gates;
  std::int64_t states;
  Names activations;
  Values (*step)(const Cell&, Value x, const Values& state);
  /// What becomes of the input and the state before they meet their weights.
  Value (*factor)(Value) = [](Value x) { return x; };
};

/// Returns the outputs of all steps, and then the last states.
Values runDirection(const Node& n, const Kind& kind, Value x, std::int64_t direction,
                    bool backwards, std::span<const Activation> activation) {
  const auto own = [&](std::size_t input, std::int64_t axis = 0) {
    return n.input(input) ? unstack(n.input(input), axis).at(direction) : Value();
  };
  const auto zeros = [&](const Shape& shape) { return filled(n.graph(), {x.type(), shape}, 0); };
  const std::int64_t width = n.input(2).shape()[2];
  const Values biases = splitEvenly(n.input(3) ? own(3) : zeros({2 * kind.gates * width}), -1, 2);
  const Cell cell{n, activation, transpose(own(2), {1, 0}), biases, own(7), kind.factor};
  Values state;
  for (std::int64_t i = 0; i < kind.states; ++i) {
    state.push_back(n.input(5 + i) ? own(5 + i, n.flag("layout") ? 1 : 0)
                                   : zeros({x.shape()[1], width}));
  }

  const Value steps = matMul(kind.factor(x), transpose(own(1), {1, 0}));
  const auto step = [&](Value t, const Values& last) {
    Turn turn{kind.step(cell, entryOf(steps, t), last)};
    turn.collected = turn.carried[0];
    if (!n.input(4)) return turn;
    // Past its length, a sample keeps its state and gives zeros.
    const Value counts = less(t, cast(reshape(n.input(4), {x.shape()[1], 1}), t.type()));
    turn.collected = where(counts, turn.carried[0], 0);
    for (std::size_t j = 0; j < last.size(); ++j)
      turn.carried[j] = where(counts, turn.carried[j], last[j]);
    return turn;
  };
  Looped looped = loop(n.graph(), {.most = x.shape()[0], .backwards = backwards}, state, step);
  looped.carried.insert(looped.carried.begin(), looped.collected[0]);
  return looped.carried;
}

Values layer(const Node& n, const Kind& kind) {
  const std::string direction =
      n.oneOf("direction", {"forward", "reverse", "bidirectional"}, "forward");
  const std::int64_t directions = direction == "bidirectional" ? 2 : 1;
  const bool batchFirst = n.flag("layout");
  const Shape& recurrent = n.input(2).shape();
  require(n.input().rank() == 3 && recurrent.size() == 3 &&
              recurrent == Shape{directions, kind.gates * recurrent[2],
                                 n.integer("hidden_size", recurrent[2])} &&
              n.input(1).shape() == Shape{directions, recurrent[1], n.input().shape()[2]},
          "X {}, W {} and R {} do not fit {} direction(s)", n.input().shape(), n.input(1).shape(),
          recurrent, directions);
  const std::int64_t batch = n.input().shape()[batchFirst ? 0 : 1];
  const std::int64_t width = recurrent[2];
  const Shape state =
      batchFirst ? Shape{batch, directions, width} : Shape{directions, batch, width};
  const std::map<std::size_t, Shape> optional{
      {3, {directions, 2 * recurrent[1]}}, {5, state}, {6, state}, {7, {directions, 3 * width}}};
  for (const auto& [index, shape] : optional) {
    if (!n.input(index)) continue;
    require(n.input(index).shape() == shape, "input {} must have the shape {}, but has {}", index,
            shape, n.input(index).shape());
  }
  const Value x = batchFirst ? transpose(n.input(), {1, 0, 2}) : n.input();
  const std::vector<Activation> functions = activationsOf(n, kind.activations, directions);
  std::vector<Values> results(1 + kind.states);
  for (std::int64_t d = 0; d < directions; ++d) {
    const Values own = runDirection(n, kind, x, d, d == 1 || direction == "reverse",
                                    std::span(functions).subspan(d * kind.activations.size()));
    for (std::size_t i = 0; i < own.size(); ++i) results[i].push_back(own[i]);
  }
  Values outputs =
      transpose(stack(results[0], 1), batchFirst ? Axes{2, 0, 1, 3} : Axes{0, 1, 2, 3});
  for (std::size_t i = 1; i < results.size(); ++i)
    outputs.push_back(stack(results[i], batchFirst ? 1 : 0));
  return outputs;
}

/// It runs on all the room. Live steps become the length of each sequence.
Values layerWithExtents(const Node& n) {
  const std::int64_t time = n.flag("layout") ? 1 : 0;
  const std::int64_t batch = 1 - time;
  Values inputs = n.inputs();
  require(inputs[0].rank() == 3, "X must have 3 axes, but has the shape {}", inputs[0].shape());
  const bool hasLiveSteps = isLiveAlong(inputs[0], {time});
  inputs.resize(std::max<std::size_t>(inputs.size(), 5));
  Axes axes{batch, noAxis, noAxis, noAxis, 0, batch, batch, noAxis};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i] || axes[i] >= inputs[i].rank()) axes[i] = noAxis;
    require(
        !extentOf(inputs[i]) || isLiveAlong(inputs[i], {i == 0 && hasLiveSteps ? time : axes[i]}),
        "of its sizes, only the batch or the length of X may depend on data");
  }
  const Value samples = matchSizes(inputs, axes);
  const Value steps = sizeAlong(inputs[0], time);
  if (hasLiveSteps && !inputs[4]) inputs[4] = expand(steps, {inputs[0].shape()[batch]});
  for (Value& input : inputs) input = withDeadRows(input, 0);
  Values outputs = reapplied(n, inputs);
  if (hasLiveSteps) outputs[0] = markLive(outputs[0], time, steps);
  for (std::size_t i = 0; samples && i < outputs.size(); ++i)
    outputs[i] = markLive(outputs[i], i == 0 ? 2 * batch : batch, samples);
  return outputs;
}

Operator define(std::string_view name, int inputs, const Kind& kind) {
  return {.name = name,
          .inputs = {3, inputs},
          .expand = [=](const Node& n) { return layer(n, kind); },
          .withExtents = layerWithExtents};
}

Value roundedToBytes(Value x) {
  const Values parts = quantizeDynamically(x);
  return dequantize(parts[0], parts[1], parts[2]);
}

/// W and R are transposed. Their scales and zero points, from input 8 on, are for each direction,
/// or for each of its columns.
Values quantizedLstm(const Node& n) {
  static const Operator rounding =
      define("LSTM", 8, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstmStep, roundedToBytes});
  Values inputs = n.inputs();
  require(inputs.size() == 12 && n.input(8) && n.input(9) && n.input(10),
          "W and R each need a scale and a zero point");
  inputs.resize(8);
  for (const std::size_t i : {1, 2}) {
    const Value scale = n.input(6 + 2 * i);
    const auto spread = [&](Value each) { return cast(flatten(each, 1), scale.type()); };
    const Value codes = transpose(cast(inputs[i], scale.type()), {1, 0, 2});
    inputs[i] = transpose((codes - spread(n.input(7 + 2 * i))) * spread(scale), {1, 2, 0});
  }
  return emit(n.graph(), rounding, inputs, n.attributes(), 3);
}

}  // namespace

Operators recurrent() {
  return {
      define("RNN", 6, {1, 1, {"Tanh"}, plainStep}),
      define("GRU", 6, {3, 1, {"Sigmoid", "Tanh"}, gruStep}),
      define("LSTM", 8, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstmStep}),
      formula("DynamicQuantizeLSTM", {3, 12}, quantizedLstm)
          .in(microsoftDomain)
          .withStatic({{8}, {10}}),
  };
}

}  // namespace abele::ops
