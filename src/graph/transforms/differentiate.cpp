#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "core/error_context.hpp"
#include "graph/ir/operator.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/optimizers/weight_update.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"
#include "popart/op/autolossscaleproxy.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

Value lossOf(const Graph& graph) {
  const TensorId& id = graph.getIr().getFinalLossId();
  const Value loss = graph.getTensors().find(id);
  require(static_cast<bool>(loss), "the loss '{}' is not a tensor of the model", id);
  require(isFloat(loss.type()) && loss.size() == 1,
          "the loss '{}' must be one floating-point number, but is {}", id, toString(loss.info()));
  return loss;
}

/// The float tensors that depend on a weight, or on a tensor whose gradient is anchored or tracked.
std::unordered_set<popart::Tensor*> findActive(const Graph& graph, const std::vector<Op*>& order) {
  std::unordered_set<popart::Tensor*> active;
  for (popart::Tensor* tensor : graph.getTensors().getAll()) {
    const bool wanted = tensor->tensorType() == TensorType::Variable ||
                        graph.getIr().isAnchored(popart::getGradId(tensor->id)) ||
                        std::ranges::any_of(tensor->getConsumers(),
                                            &Op::isConvertibleTo<popart::AutoLossScaleProxyOp>);
    if (wanted && isFloat(tensor->info.dataType())) active.insert(tensor);
  }
  for (const Op* op : order) {
    const auto isActive = [&](popart::Tensor* input) { return active.contains(input); };
    if (std::ranges::none_of(op->input->slots, isActive)) continue;
    for (popart::Tensor* output : op->output->tensors()) {
      if (isFloat(output->info.dataType())) active.insert(output);
    }
  }
  return active;
}

class Backward {
 public:
  explicit Backward(Graph& graph)
      : graph_(graph), order_(schedule(graph)), active_(findActive(graph, order_)) {}

  void run() {
    const Value loss = lossOf(graph_);
    for (const Op* op : order_) turn_ = std::max(turn_, op->settings.position + 1);
    {
      const SettingsScope scope(mirrored(loss.settings()));
      contribute(loss, reshape(lossScale(graph_, loss.type()), loss.shape()));
    }
    for (const Op* op : std::views::reverse(order_)) {
      const SettingsScope scope(mirrored(op->settings));
      withContext([&] { return op->str(); }, [&] { propagate(*op); });
    }
    nameGradients();
  }

 private:
  /// The backward pass runs the forward one's positions in reverse.
  Op::Settings mirrored(Op::Settings settings) const {
    settings.position = 2 * turn_ - settings.position;
    settings.phase = popart::Phase::Backward;
    settings.origin = "the gradient of " + settings.origin;
    return settings;
  }

  void propagate(const Op& op) {
    Gradients outputs;
    for (popart::Tensor* output : op.output->slots) {
      outputs.push_back(gradients_.contains(output) ? gradients_[output].value : Value());
    }
    const auto isActive = [&](popart::Tensor* input) { return active_.contains(input); };
    if (std::ranges::none_of(outputs, &Value::operator bool) ||
        std::ranges::none_of(op.input->slots, isActive)) {
      return;
    }
    require(static_cast<bool>(op.definition->gradient), "the operator has no gradient");
    const Values inputs = op.definition->gradient(op, outputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Value input = Node(op).input(i);
      if (inputs[i] && isActive(input.get())) contribute(input, sumTo(inputs[i], input.shape()));
    }
  }

  void contribute(Value tensor, Value part) {
    expect(part.info() == tensor.info(), "a gradient of its tensor's type and shape");
    const auto [entry, isFirst] = gradients_.try_emplace(tensor.get());
    if (isFirst) reached_.push_back(tensor);
    entry->second = {plus(entry->second.value, part), graph_.currentSettings};
  }

  void nameGradients() {
    for (const Value tensor : reached_) {
      if (Graph::isAnonymous(tensor.get())) continue;
      const Gradient& gradient = gradients_[tensor.get()];
      const SettingsScope scope(gradient.settings);
      named(gradient.value, popart::getGradId(tensor->id));
    }
  }

  struct Gradient {
    Value value;
    /// Those of the op that contributed last.
    Op::Settings settings;
  };

  Graph& graph_;
  std::vector<Op*> order_;
  std::unordered_set<popart::Tensor*> active_;
  std::unordered_map<popart::Tensor*, Gradient> gradients_;
  Values reached_;
  std::int64_t turn_ = 0;
};

}  // namespace

void differentiate(Graph& graph) { Backward(graph).run(); }

}  // namespace abele
