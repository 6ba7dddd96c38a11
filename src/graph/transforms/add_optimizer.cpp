#include <algorithm>

#include "core/error_context.hpp"
#include "graph/ir/node.hpp"
#include "graph/ir/replicas.hpp"
#include "graph/optimizers/weight_update.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

using popart::ClipNormSettings;

/// In the order of the weights' names.
std::vector<WeightUpdate> findUpdates(Graph& graph) {
  std::vector<WeightUpdate> updates;
  for (const Value weight : graph.getTensors().getOfType(TensorType::Variable)) {
    Value gradient = graph.getTensors().find(popart::getGradId(weight->id));
    if (!gradient) continue;
    // Right behind its gradient, an update finds that in the cache, and frees it soonest.
    Op::Settings settings = gradient.settings();
    settings.name.clear();
    settings.origin = fmt::format("the update of '{}'", weight->id);
    settings.phase = popart::Phase::Update;
    if (graph.getIr().getSessionOptions().enableGradientAccumulation) {
      const DataType type = graph.getIr().getOptimizer().accumulatorType();
      gradient =
          accumulate(stateOf(weight, popart::reservedAccumPrefix(), type), gradient, settings);
    }
    const SettingsScope scope(settings);
    updates.emplace_back(weight, sumOverReplicas(widen(gradient)), std::move(settings));
  }
  return updates;
}

/// One gradient that is not finite holds back every update.
void skipUnlessFinite(std::vector<WeightUpdate>& updates) {
  Value zeroOrNaN;
  for (const WeightUpdate& update : updates) {
    const SettingsScope scope(update.settings());
    zeroOrNaN = plus(zeroOrNaN, cast(sumAll(update.gradient() * 0), DataType::FLOAT));
  }
  const SettingsScope scope(updates.back().settings());
  const Value finite = named(equal(zeroOrNaN, 0), popart::reservedFiniteGradientsId());
  for (WeightUpdate& update : updates) update.condition = finite;
}

std::vector<WeightUpdate*> membersOf(const ClipNormSettings& group,
                                     std::vector<WeightUpdate>& updates) {
  std::vector<WeightUpdate*> members;
  if (group.getMode() == ClipNormSettings::Mode::ClipAllWeights) {
    for (WeightUpdate& update : updates) members.push_back(&update);
  }
  for (const TensorId& id : group.getWeightIds()) {
    const auto found = std::ranges::lower_bound(updates, id, {}, &WeightUpdate::id);
    require(found != updates.end() && found->id() == id,
            "cannot clip '{}': it is not a weight that is trained", id);
    members.push_back(&*found);
  }
  return members;
}

void clip(const std::vector<WeightUpdate*>& members, double maxNorm) {
  Value squares;
  for (WeightUpdate* member : members) {
    const SettingsScope scope(member->settings());
    const Value proposal = member->settle({member->proposal})[0];
    member->proposal = proposal;
    squares = plus(squares, cast(sumAll(proposal * proposal), DataType::FLOAT));
  }
  if (members.empty()) return;
  const SettingsScope scope(members.front()->settings());
  const Term factor = maxNorm / maximum(sqrt(squares), scalarLike(squares, maxNorm));
  for (WeightUpdate* member : members)
    member->proposal = member->proposal * cast(factor, member->proposal.type());
}

}  // namespace

void addOptimizer(Graph& graph) {
  const popart::Optimizer& optimizer = graph.getIr().getOptimizer();
  for (const TensorId& id : optimizer.weightsWithSpecifics()) {
    require(graph.getTensors().contains(id) &&
                graph.getTensor(id)->tensorType() == TensorType::Variable,
            "the optimizer has values for '{}', which is not a weight of the model", id);
  }

  std::vector<WeightUpdate> updates = findUpdates(graph);
  if (graph.getIr().getSessionOptions().automaticLossScalingSettings.enabled && !updates.empty()) {
    skipUnlessFinite(updates);
  }
  const auto forEachUpdate = [&](void (popart::Optimizer::*half)(WeightUpdate&) const) {
    for (WeightUpdate& update : updates) {
      const SettingsScope scope(update.settings());
      withContext([&] { return update.settings().origin; }, [&] { (optimizer.*half)(update); });
    }
  };
  forEachUpdate(&popart::Optimizer::propose);
  for (const ClipNormSettings& group : optimizer.getClipNormSettings()) {
    clip(membersOf(group, updates), group.getMaxNorm());
  }
  forEachUpdate(&popart::Optimizer::apply);
}

}  // namespace abele
