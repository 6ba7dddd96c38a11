#include "graph/ir/backpropagation.hpp"

#include <algorithm>
#include <ranges>

#include "core/error_context.hpp"
#include "graph/ir/operator.hpp"

namespace abele {

Backpropagation::Backpropagation(std::vector<Op*> ops, TensorSet active)
    : ops_(std::move(ops)), active_(std::move(active)) {
  for (const Op* op : ops_) turn_ = std::max(turn_, op->settings.position + 1);
}

Op::Settings Backpropagation::mirrored(Op::Settings settings) const {
  settings.position = 2 * turn_ - settings.position;
  settings.phase = popart::Phase::Backward;
  settings.origin = "the gradient of " + settings.origin;
  return settings;
}

void Backpropagation::contribute(Value tensor, Value term) {
  expect(term.info() == tensor.info(), "a gradient of its tensor's type and shape");
  Gradient& gradient = gradients_[tensor.get()];
  if (!gradient.value) reached_.push_back(tensor);
  gradient.value = plus(gradient.value, term);
  gradient.terms.push_back(term);
  gradient.settings = tensor.graph().currentSettings;
}

void Backpropagation::run() {
  for (const Op* op : std::views::reverse(ops_)) {
    withContext([&] { return op->str(); }, [&] { propagate(*op); });
  }
}

void Backpropagation::propagate(const Op& op) {
  Gradients outputs;
  for (const Value output : op.output->slots) outputs.push_back(of(output).value);
  outputs.isWanted = [&](std::size_t input) {
    return active_.contains(Node(op).input(input).get());
  };
  const auto isActive = [&](const popart::Tensor* input) { return active_.contains(input); };
  if (std::ranges::none_of(outputs, &Value::operator bool) ||
      std::ranges::none_of(op.input->slots, isActive)) {
    return;
  }
  require(static_cast<bool>(op.definition->gradient), "the operator has no gradient");
  const SettingsScope scope(mirrored(op.settings));
  const Values inputs = op.definition->gradient(op, outputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value input = Node(op).input(i);
    if (inputs[i] && outputs.isWanted(i)) contribute(input, sumTo(inputs[i], input.shape()));
  }
}

}  // namespace abele
