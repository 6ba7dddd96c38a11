// The optimizers of ONNX's training preview, each of which computes one step as a plain function.

#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

/// One weight's part in a step. The rate and the count of steps have its type.
struct Update {
  const Node& node;
  Value rate;
  Value steps;
  Value weight;
  /// With the weight's L2 penalty.
  Value gradient;
  Values state;
};

Values adagrad(const Update& u) {
  const Value squares = u.state[0] + u.gradient * u.gradient;
  const Value rate = u.rate / (1 + u.steps * u.node.real("decay_factor", 0));
  return {u.weight - rate * u.gradient / (sqrt(squares) + u.node.real("epsilon", 1e-6)), squares};
}

Values adam(const Update& u) {
  const double alpha = u.node.real("alpha", 0.9);
  const double beta = u.node.real("beta", 0.999);
  const auto debiasing = [&](double decay) {
    return where(less(0, u.steps), 1 - pow(scalarLike(u.steps, decay), u.steps), 1);
  };
  const Value first = alpha * u.state[0] + (1 - alpha) * u.gradient;
  const Value second = beta * u.state[1] + (1 - beta) * u.gradient * u.gradient;
  const Value rate = u.rate * sqrt(debiasing(beta)) / debiasing(alpha);
  const Value moved = u.weight - rate * first / (sqrt(second) + u.node.real("epsilon", 1e-6));
  return {moved * (1 - u.node.real("norm_coefficient_post", 0)), first, second};
}

Values momentum(const Update& u) {
  const std::string mode = u.node.oneOf("mode", {"standard", "nesterov"});
  const double alpha = u.node.real("alpha");
  const Value velocity =
      alpha * u.state[0] + where(less(0, u.steps), u.gradient * u.node.real("beta"), u.gradient);
  const Value direction = mode == "nesterov" ? u.gradient + alpha * velocity : velocity;
  return {u.weight - u.rate * direction, velocity};
}

/// The inputs are the rate, the count, all weights, all gradients, and all of each kind of state.
/// The outputs are all new weights, and all of each kind of new state.
Values step(const Node& n, std::size_t states, Values (*rule)(const Update&)) {
  const std::size_t count = (n.inputs().size() - 2) / (2 + states);
  require(n.inputs().size() == 2 + count * (2 + states),
          "after the rate and the count it needs {} inputs for each weight, but has {} in all",
          2 + states, n.inputs().size());
  Values outputs((1 + states) * count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto own = [&](std::size_t kind) { return n.input(2 + kind * count + i); };
    const Value weight = own(0);
    Update update{n, cast(n.input(0), weight.type()), cast(n.input(1), weight.type()), weight,
                  own(1) + weight * n.real("norm_coefficient", 0)};
    for (std::size_t kind = 0; kind < states; ++kind) update.state.push_back(own(2 + kind));
    const Values results = rule(update);
    for (std::size_t kind = 0; kind <= states; ++kind) outputs[kind * count + i] = results[kind];
  }
  return outputs;
}

Operator define(std::string_view name, std::size_t states, Values (*rule)(const Update&)) {
  return {.name = name,
          .domain = "ai.onnx.preview.training",
          .inputs = {3, Operator::any},
          .expand = [=](const Node& n) { return step(n, states, rule); }};
}

}  // namespace

Operators updateRules() {
  return {define("Adagrad", 1, adagrad), define("Adam", 2, adam), define("Momentum", 1, momentum)};
}

}  // namespace abele::ops
