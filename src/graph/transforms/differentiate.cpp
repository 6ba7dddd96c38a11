#include <algorithm>

#include "graph/ir/backpropagation.hpp"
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
TensorSet findActive(const Graph& graph, const std::vector<Op*>& order) {
  TensorSet active;
  for (popart::Tensor* tensor : graph.getTensors().getAll()) {
    const bool wanted =
        tensor->tensorType() == TensorType::Variable ||
        (!Graph::isAnonymous(tensor) && graph.getIr().isAnchored(popart::getGradId(tensor->id))) ||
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

}  // namespace

void differentiate(Graph& graph) {
  const Value loss = lossOf(graph);
  const std::vector<Op*> order = schedule(graph);
  Backpropagation backward(order, findActive(graph, order));
  {
    const SettingsScope scope(backward.mirrored(loss.settings()));
    backward.contribute(loss, reshape(lossScale(graph, loss.type()), loss.shape()));
  }
  backward.run();
  for (const Value tensor : backward.reached()) {
    if (Graph::isAnonymous(tensor.get())) continue;
    const SettingsScope scope(backward.of(tensor).settings);
    named(backward.of(tensor).value, popart::getGradId(tensor->id));
  }
}

}  // namespace abele
