#include <map>

#include "graph/ir/operator.hpp"
#include "graph/transforms/forward_pass.hpp"
#include "graph/transforms/transforms.hpp"

namespace abele {
namespace {

using popart::PipelineStage;

/// Expects the op to have been placed.
PipelineStage statedStage(const Op* op) {
  return op->settings.pipelineStage.value_or(op->settings.vgraphId.value_or(0));
}

void checkStages(const Ops& ops) {
  for (const Op* op : ops) {
    const bool has = op->settings.pipelineStage.has_value();
    require(has == ops.front()->settings.pipelineStage.has_value(),
            "{} has a pipeline stage, and {} has none: give one to every node, or to none",
            (has ? op : ops.front())->str(), (has ? ops.front() : op)->str());
  }
  for (const Op* op : ops) {
    for (const Value input : op->input->tensors()) {
      if (!input->hasProducer() || input->isConstant()) continue;
      const Op* producer = input->getProducer();
      require(
          statedStage(producer) <= statedStage(op),
          "{} is in pipeline stage {}, but needs a result of {} in the later stage {}: make the "
          "stages follow the flow of the data",
          op->str(), statedStage(op), producer->str(), statedStage(producer));
    }
  }
}

/// From the stated stages to 0, 1, 2, ..., with neighbours on one virtual graph merged.
std::map<PipelineStage, PipelineStage> renumbering(const Ops& ops) {
  std::map<PipelineStage, const Op*> firstOps;
  for (const Op* op : ops) {
    const Op* first = firstOps.emplace(statedStage(op), op).first->second;
    require(first->settings.vgraphId == op->settings.vgraphId,
            "pipeline stage {} has {} on virtual graph {}, and {} on {}: keep a stage on one",
            statedStage(op), first->str(), first->settings.vgraphId.value_or(0), op->str(),
            op->settings.vgraphId.value_or(0));
  }
  std::map<PipelineStage, PipelineStage> numbers;
  PipelineStage number = 0;
  const Op* previous = nullptr;
  for (const auto& [stage, op] : firstOps) {
    if (previous != nullptr && previous->settings.vgraphId != op->settings.vgraphId) ++number;
    numbers[stage] = number;
    previous = op;
  }
  return numbers;
}

}  // namespace

void numberStages(Graph& graph) {
  const Ops ops = forwardOps(graph);
  checkStages(ops);
  const std::map<PipelineStage, PipelineStage> numbers = renumbering(ops);
  std::map<const Op*, PipelineStage> stages;
  for (const Op* op : ops) stages[op] = numbers.at(statedStage(op));
  // What is left out gives constants, which every stage can read.
  for (const auto& [id, op] : graph.getOps()) {
    const auto found = stages.find(op.get());
    op->settings.pipelineStage =
        found == stages.end() ? std::nullopt : std::optional(found->second);
  }
}

}  // namespace abele
