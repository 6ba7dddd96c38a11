// Afterwards a tensor that one stage makes and a later one reads is never a view, and no stage
// touches a Variable that another virtual graph changes. lowering/pipeline.cpp relies on both.

#include <algorithm>
#include <map>
#include <utility>

#include "graph/ir/operator.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/transforms/forward_pass.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

using popart::PipelineStage;

Ops microBatchOps(const Graph& graph) {
  Ops ops = schedule(graph);
  std::erase_if(ops, [](const Op* op) { return !runsEachMicroBatch(op); });
  return ops;
}

/// By stage. The backward stages run through the forward ones' virtual graphs in reverse.
std::vector<popart::VGraphId> virtualGraphsOfStages(const Graph& graph) {
  std::vector<popart::VGraphId> ids(1);
  for (const Op* op : forwardOps(graph)) {
    if (!op->settings.pipelineStage) continue;
    ids.resize(std::max(std::ssize(ids), stageOf(*op) + 1));
    ids[stageOf(*op)] = op->settings.vgraphId.value_or(0);
  }
  if (!graph.getIr().isTraining()) return ids;
  return concatenated(ids, {ids.rbegin() + 1, ids.rend()});
}

void checkOptions(const popart::Ir& ir, std::int64_t stages) {
  const popart::SessionOptions& options = ir.getSessionOptions();
  const bool accumulates = options.enableGradientAccumulation;
  const std::int64_t depth =
      accumulates ? options.accumulationFactor : ir.getDataFlow().batchesPerStep();
  require(depth >= stages,
          "a pipeline of {} stages{} needs at least {} micro-batches, but {} is {}: raise it, or "
          "use fewer stages",
          stages, ir.isTraining() ? ", forward and backward," : "", stages,
          accumulates ? "accumulationFactor" : "batchesPerStep", depth);
  for (const auto& [id, type] : ir.getDataFlow().getAnchorReturnTypeMap()) {
    require(type.id() != popart::AnchorReturnTypeId::EveryN,
            "anchor '{}' is EveryN, which a pipeline cannot return: use All, Final or Sum", id);
  }
}

/// The first stage moves the random state on, so that each later one can be handed its value.
void startWithRandomState(const Graph& graph) {
  const Value state = graph.getTensors().find(popart::reservedRandomSeedPrefix());
  Op* modifier = state ? modifierOf(state) : nullptr;
  if (modifier == nullptr) return;
  modifier->settings.pipelineStage = 0;
  for (Op* op : ancestors(Node(*modifier).inputs())) op->settings.pipelineStage = 0;
}

/// The first stage in which the op has its inputs. It reads state, such as a sum or a momentum, in
/// the stage that changes it: any sooner, and it would miss the previous micro-batch's change.
PipelineStage earliestStage(const Op& op) {
  PipelineStage earliest = 0;
  for (const Value input : op.input->tensors()) {
    if (input->isConstant()) continue;
    const Op* source = input->hasProducer() ? input->getProducer() : modifierOf(input);
    if (source != nullptr &&
        (input->hasProducer() || source->settings.phase == op.settings.phase)) {
      earliest = std::max(earliest, stageOf(*source));
    }
  }
  return earliest;
}

/// Ops that join several stages' results, such as the sum of a gradient's parts, wait for the last.
void delayUntilReady(const Ops& ops) {
  for (bool moved = true; std::exchange(moved, false);) {
    for (Op* op : ops) {
      const PipelineStage stage = std::max(stageOf(*op), earliestStage(*op));
      moved = moved || stage != stageOf(*op);
      op->settings.pipelineStage = stage;
    }
  }
}

/// Each stage makes its own views. So a view of a weight is never stashed, and a tensor is stashed
/// once, in the layout that it has without a pipeline, however many views of it are read.
void duplicateViews(const Graph& graph) {
  std::map<std::pair<const Op*, PipelineStage>, const Op*> duplicates;
  for (Ops users = microBatchOps(graph); !users.empty();) {
    Op* user = users.back();
    users.pop_back();
    for (const Value input : user->input->tensors()) {
      const Op* view = input->hasProducer() ? input->getProducer() : nullptr;
      if (view == nullptr || !view->definition->isView || stageOf(*view) == stageOf(*user))
        continue;
      const Op*& copy = duplicates[{view, stageOf(*user)}];
      if (copy == nullptr) copy = users.emplace_back(duplicate(*view, user->settings));
      redirect(*user, input, counterpart(input, *copy));
    }
  }
}

/// State that the forward pass changes has moved on by the time that a later stage would read it.
/// Such a stage reads a snapshot, which travels with its micro-batch.
void snapshotForLaterStages(Value variable, const Op& modifier) {
  const SettingsScope scope(modifier.settings);
  const Ops readers = variable->getConsumers();
  Value snapshot;
  for (Op* reader : readers) {
    if (!runsEachMicroBatch(reader) || stageOf(*reader) <= stageOf(modifier)) continue;
    if (!snapshot) snapshot = abele::snapshot(variable);
    redirect(*reader, variable, snapshot);
  }
}

void requireOneVirtualGraph(Value variable, const Op& modifier) {
  for (const Op* user : variable->getConsumers()) {
    require(!runsEachMicroBatch(user) || user->settings.vgraphId == modifier.settings.vgraphId,
            "'{}' is changed on virtual graph {} by {}, while {} uses it on {}: keep a weight's "
            "users and the weights that are clipped together on one virtual graph, or set "
            "enableGradientAccumulation",
            variable->id, modifier.settings.vgraphId.value_or(0), modifier.str(), user->str(),
            user->settings.vgraphId.value_or(0));
  }
}

/// Stages work on different micro-batches, so one would load what another stored for another.
void requireRemoteBuffersInOneStage(const Ops& ops) {
  std::map<std::int64_t, const Op*> firstUsers;
  for (const Op* op : ops) {
    if (!op->opid.type.starts_with("Remote") || !Node(*op).has("bufferid")) continue;
    const std::int64_t buffer = Node(*op).integer("bufferid");
    const Op* first = firstUsers.emplace(buffer, op).first->second;
    require(stageOf(*first) == stageOf(*op),
            "{} and {} share remote buffer {}: put them in one pipeline stage", first->str(),
            op->str(), buffer);
  }
}

}  // namespace

void buildPipeline(Graph& graph) {
  const std::vector<popart::VGraphId> virtualGraphs = virtualGraphsOfStages(graph);
  checkOptions(graph.getIr(), std::ssize(virtualGraphs));

  const Ops ops = microBatchOps(graph);
  for (Op* op : ops) {
    std::optional<PipelineStage>& stage = op->settings.pipelineStage;
    if (stage && !isForward(op)) stage = std::ssize(virtualGraphs) - 1 - *stage;
  }
  startWithRandomState(graph);
  delayUntilReady(ops);
  for (Op* op : ops) op->settings.vgraphId = virtualGraphs[stageOf(*op)];
  requireRemoteBuffersInOneStage(ops);
  duplicateViews(graph);
  prune(graph);

  for (const Value variable : graph.getTensors().getOfType(TensorType::Variable)) {
    const Op* modifier = modifierOf(variable);
    if (modifier == nullptr) continue;
    if (isForward(modifier)) snapshotForLaterStages(variable, *modifier);
    requireOneVirtualGraph(variable, *modifier);
  }
}

}  // namespace abele
