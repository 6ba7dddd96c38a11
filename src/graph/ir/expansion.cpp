#include "graph/ir/expansion.hpp"

#include <ranges>

#include "core/error_context.hpp"
#include "graph/ir/functions.hpp"
#include "graph/ir/import.hpp"
#include "graph/ir/registry.hpp"

namespace abele {

ModelPart::ModelPart(const ModelGraph& model, const Values& results, bool keepsSideEffects) {
  for (const Value result : results) tensors.insert(result.get());
  const auto isNeeded = [&](const popart::Tensor* output) { return tensors.contains(output); };
  const std::vector<ModelOp*> all = model.ops();
  for (ModelOp* op : std::views::reverse(all)) {
    const bool acts = keepsSideEffects && op->hasSideEffect();
    if (!acts && std::ranges::none_of(op->output->slots, isNeeded)) continue;
    ops.push_back(op);
    tensors.insert(op->input->slots.begin(), op->input->slots.end());
  }
  std::ranges::reverse(ops);
}

void requireSupported(const std::vector<ModelOp*>& ops, const Opsets& opsets) {
  std::vector<OnnxNode> lacking;
  for (const ModelOp* op : ops) {
    if (!op->isNested && !op->isSupported()) lacking.push_back(nodeOf(*op));
  }
  requireSupported(lacking, opsets);
}

void expandOp(Graph& graph, const ModelOp& op, const TensorSet* needed) {
  if (op.isNested) return;
  const auto shaped = [&](Value input) { return input ? inputNamed(graph, input->id) : input; };
  const auto expand = [&] {
    Values inputs;
    std::ranges::transform(op.operands(), std::back_inserter(inputs), shaped);
    std::vector<popart::Tensor*> outputs = op.output->slots;
    while (!outputs.empty() && Graph::isAnonymous(outputs.back())) outputs.pop_back();

    const SettingsScope scope(settingsFor(graph, op.name(), op.str(), op.attributes));
    for (const std::size_t index : op.detached) inputs[index] = detach(inputs[index]);
    Values all = inputs;
    if (op.addend || op.changedOperands) {
      std::ranges::transform(op.input->slots | std::views::drop(op.operandCount),
                             std::back_inserter(all), shaped);
    }
    if (op.changedOperands) inputs = op.changedOperands(all);
    Values results = instantiate(graph, *op.definition, op.opid.version, inputs, op.attributes,
                                 std::ssize(outputs));
    if (op.paddingRow && !inputs[0]->isConstant()) {
      const Value isPadding = unsqueeze(equal(inputs[1], *op.paddingRow), -1);
      results[0] = where(isPadding, detach(results[0]), results[0]);
    }
    if (op.addend) results[0] = results[0] + op.addend(all);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const bool isSpare = needed != nullptr && !needed->contains(outputs[i]) &&
                           !Graph::isAnonymous(results[i].get());
      if (!isSpare && !Graph::isAnonymous(outputs[i])) named(results[i], outputs[i]->id);
    }
  };
  withContext([&] { return op.str(); }, expand);
}

}  // namespace abele
