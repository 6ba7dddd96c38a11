#include <map>
#include <unordered_map>

#include "graph/ir/loop_op.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"

namespace abele {
namespace {

bool isHalf(Value value) {
  return value && (value.type() == DataType::FLOAT16 || value.type() == DataType::BFLOAT16);
}

void retype(Value value) { value->info = {DataType::FLOAT, value.shape()}; }

/// The type that each tensor had, if it was a 16-bit one.
using NarrowTypes = std::unordered_map<const popart::Tensor*, DataType>;

NarrowTypes halvesIn(const Graph& graph) {
  NarrowTypes narrow;
  for (const Value tensor : graph.getTensors().getAll()) {
    if (isHalf(tensor)) narrow.emplace(tensor.get(), tensor.type());
  }
  return narrow;
}

void widenOps(Graph& graph, const NarrowTypes& narrow) {
  std::unordered_map<const popart::Tensor*, Value> widened;
  for (Op* op : schedule(graph)) {
    const SettingsScope scope(op->settings);
    const std::string_view type = op->definition->name;
    // Bits and users' own code mean something else in another type.
    const bool needsOldTypes = type == "BitCast" || !op->definition->infer;
    bool readsHalves = false;
    for (const Value input : op->input->tensors()) {
      const auto old = narrow.find(input.get());
      if (old == narrow.end()) continue;
      readsHalves = !needsOldTypes;
      if (needsOldTypes) {
        if (!isHalf(input)) redirect(*op, input, cast(input, old->second));
      } else if (isHalf(input)) {
        Value& wide = widened[input.get()];
        if (!wide) wide = widen(input);
        redirect(*op, input, wide);
      }
    }
    if (const LoopOp* loop = asLoop(*op)) {
      const NarrowTypes inner = halvesIn(loop->body());
      for (const Value parameter : loop->body().inputs) {
        if (isHalf(parameter)) retype(parameter);
      }
      widenOps(loop->body(), inner);
      readsHalves = true;
    }
    for (const Value output : op->output->tensors()) {
      if (isHalf(output) && (readsHalves || type == "Cast")) retype(output);
    }
    if (type != "Cast" || Value(op->outTensor(0)).type() != DataType::FLOAT) continue;
    op->attributes["to"] = static_cast<std::int64_t>(DataType::FLOAT);
  }
}

}  // namespace

void widenHalves(Graph& graph, const std::vector<TensorId>& kept) {
  const NarrowTypes narrow = halvesIn(graph);
  for (const Value tensor : graph.getTensors().getOfType(TensorType::Variable)) {
    if (!isHalf(tensor)) continue;
    retype(tensor);
    if (tensor->data) tensor->data = tensor->data.as(DataType::FLOAT);
  }
  if (narrow.empty() && loopsIn(graph).empty()) return;
  std::map<TensorId, DataType> results;
  for (const TensorId& id : kept) results[id] = Value(graph.getTensor(id)).type();

  widenOps(graph, narrow);

  for (const auto& [id, type] : results) {
    const Value result = graph.getTensor(id);
    if (result.type() == type || !result->hasProducer()) continue;
    const SettingsScope scope(result.settings());
    graph.rename(result.get(), {});
    named(cast(result, type), id);
  }
}

}  // namespace abele
