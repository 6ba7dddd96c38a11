// Which gradients automatic loss scaling watches.

#include <algorithm>
#include <set>
#include <unordered_set>

#include "graph/ir/loop_op.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"
#include "popart/op/autolossscaleproxy.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

using Method = popart::GradientTensorTrackingMethod;

const popart::AutomaticLossScalingSettings& settingsOf(const Graph& graph) {
  return graph.getIr().getSessionOptions().automaticLossScalingSettings;
}

std::set<TensorId> listedTensors(const Graph& graph) {
  const auto& list = settingsOf(graph).toTrackTensors;
  return list ? std::set(list->begin(), list->end()) : std::set<TensorId>();
}

void insertProxy(Value tensor) {
  const std::vector<Op*> consumers = tensor->getConsumers();
  require(!consumers.empty(), "cannot track the gradient of '{}': no op reads that tensor",
          tensor->id);
  const SettingsScope scope(
      (tensor->hasProducer() ? tensor->getProducer() : consumers[0])->settings);
  const Value proxy = named(lossScaleProxy(tensor), tensor->id + "_AlsProxy");
  for (Op* consumer : consumers) {
    if (!consumer->definition->modifiesInput) redirect(*consumer, tensor, proxy);
  }
}

void removeProxy(Op* proxy) {
  Graph& graph = proxy->getGraph();
  const SettingsScope scope(proxy->settings);
  const Value input = proxy->inTensor(0);
  const Value output = proxy->outTensor(0);
  for (const Value side : {input, output}) {
    if (side->id.ends_with("_AlsProxy")) graph.rename(side.get(), {});
  }
  replace(output, input);
  graph.eraseOp(proxy);
}

Values markedGradients(Graph& graph) {
  for (Op* op : schedule(graph)) {
    if (op->isConvertibleTo<popart::AutoLossScaleProxyOp>() ||
        op->isConvertibleTo<popart::AutoLossScaleProxyGradOp>()) {
      removeProxy(op);
    }
  }
  Values marked;
  for (const TensorId& id : listedTensors(graph)) {
    const Value gradient = marked.emplace_back(graph.getTensors().find(popart::getGradId(id)));
    require(static_cast<bool>(gradient),
            "cannot track the gradient of '{}': the loss does not depend on it", id);
  }
  return marked;
}

bool isOfKind(const Op& op, Method method) {
  if (method == Method::ConvAndMatmulGradients) return op.definition->isProduct;
  const auto isVariable = [](Value input) { return input->tensorType() == TensorType::Variable; };
  return !op.definition->isView && std::ranges::none_of(op.input->tensors(), isVariable);
}

bool computesHalves(const LoopOp& loop, Method method) {
  return std::ranges::any_of(loop.body().getOps(), [&](const auto& entry) {
    const Op& op = *entry.second;
    if (const LoopOp* inner = asLoop(op)) return computesHalves(*inner, method);
    return op.output->hasIndex(0) && op.outInfo(0).dataType() == DataType::FLOAT16 &&
           isOfKind(op, method);
  });
}

/// A body's gradients are watched through what the loop carries, which sums them in any float type.
bool isTracked(const Op& op, std::size_t output, Method method) {
  const DataType type = op.outInfo(output).dataType();
  const LoopOp* loop = asLoop(op);
  if (loop == nullptr) return type == DataType::FLOAT16 && isOfKind(op, method);
  return loop->isCarried(output) && isFloat(type) && computesHalves(*loop, method);
}

/// A backward op may also compute from activations alone. Such a result says nothing of the scale.
Values scaledResults(const Graph& graph, Value lossScale, Method method) {
  std::unordered_set scaled{lossScale.get()};
  const auto isScaled = [&](popart::Tensor* tensor) { return scaled.contains(tensor); };
  Values results;
  for (const Op* op : schedule(graph)) {
    if (op->settings.phase != popart::Phase::Backward) continue;
    if (std::ranges::none_of(op->input->slots, isScaled)) continue;
    for (std::size_t i = 0; i < op->output->slots.size(); ++i) {
      scaled.insert(op->output->slots[i]);
      if (isTracked(*op, i, method)) results.emplace_back(op->output->slots[i]);
    }
  }
  return results;
}

}  // namespace

void insertLossScaleProxies(Graph& graph) {
  for (const TensorId& id : listedTensors(graph)) {
    const Value tensor = graph.getTensors().find(id);
    require(static_cast<bool>(tensor), "toTrackTensors names '{}', which is not in the model", id);
    require(tensor.type() == DataType::FLOAT16,
            "toTrackTensors names '{}', which is {}: only FLOAT16 tensors can be tracked", id,
            tensor.type());
    insertProxy(tensor);
  }
}

Values takeTrackedGradients(Graph& graph, Value lossScale) {
  const Method method = settingsOf(graph).gradientTensorTrackingMethod;
  if (method == Method::GradientsOfUserSpecifiedTensors) return markedGradients(graph);
  return lossScale ? scaledResults(graph, lossScale, method) : Values();
}

}  // namespace abele
