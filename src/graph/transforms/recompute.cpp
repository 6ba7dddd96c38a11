// A recomputed op is a duplicate with outputs of its own, so an anchor keeps the forward value.
// Random ops repeat themselves, since the random state moves on only after all that read it.

#include <unordered_map>
#include <unordered_set>

#include "graph/ir/operator.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/transforms/forward_pass.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"

namespace abele {
namespace {

using popart::RecomputeType;

class Recomputer {
 public:
  explicit Recomputer(Graph& graph) : graph_(graph) {
    for (const Op* op : forwardOps(graph)) {
      if (op->settings.recomputeType != RecomputeType::Checkpoint) continue;
      if (op->definition->isView) checkpointed_.insert(baseOf(op->outTensor(0)).get());
    }
  }

  void run() {
    for (Op* user : schedule(graph_)) {
      if (isForward(user) || !runsEachMicroBatch(user)) continue;
      const auto isAtHand = [&](Value value) {
        return !isRecomputed(value, *user) || duplicates_.contains(value->getProducer());
      };
      const std::vector<popart::Tensor*> inputs = user->input->tensors();
      for (const Op* op : ancestors({inputs.begin(), inputs.end()}, isAtHand)) {
        Op* copy = duplicate(*op, settingsBefore(*user, *op));
        readDuplicates(*copy);
        duplicates_.emplace(op, copy);
      }
      readDuplicates(*user);
    }
  }

 private:
  /// What comes from another pipeline stage is an input of the user's stage, and so is kept.
  bool isRecomputed(Value value, const Op& user) const {
    if (!value->hasProducer() || !isForward(value->getProducer())) return false;
    const Op::Settings& producer = value.settings();
    return producer.recomputeType == RecomputeType::Recompute &&
           producer.pipelineStage == user.settings.pipelineStage && !value->isConstant() &&
           !checkpointed_.contains(value.get());
  }

  /// At its first user's position, a duplicate runs no sooner than it is needed.
  static Op::Settings settingsBefore(const Op& user, const Op& original) {
    Op::Settings settings = original.settings;
    settings.origin = "the recomputation of " + original.str();
    settings.position = user.settings.position;
    settings.phase = popart::Phase::Backward;
    // PopART's programs expect this mark only when they have asked to see recomputation in the IR.
    if (original.getIr().getSessionOptions().explicitRecomputation) {
      settings.recomputeType = RecomputeType::Recomputed;
    }
    return settings;
  }

  void readDuplicates(Op& user) const {
    for (const Value input : user.input->tensors()) {
      if (!isRecomputed(input, user)) continue;
      redirect(user, input, counterpart(input, *duplicates_.at(input->getProducer())));
    }
  }

  Graph& graph_;
  /// The tensors that stay in memory because a checkpoint is a view of them.
  std::unordered_set<const popart::Tensor*> checkpointed_;
  std::unordered_map<const Op*, const Op*> duplicates_;
};

}  // namespace

void recompute(Graph& graph) {
  if (recomputes(graph)) Recomputer(graph).run();
}

}  // namespace abele
