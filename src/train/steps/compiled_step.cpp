#include "train/steps/compiled_step.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <list>

#include "core/error.hpp"
#include "graph/ir/stages.hpp"
#include "popart/ndarraywrapper.hpp"

#include "popart/stepio.hpp"
#include "popart/tensornames.hpp"

#include "runtime/ranks/job.hpp"
#include "train/steps/finiteness.hpp"
#include "train/steps/live_outputs.hpp"

namespace abele::train {
namespace {

/// Ends a run as soon as it delivers a loss that is not finite, which costs other runs nothing.
class LossGuard : public popart::StepIO {
 public:
  using StepIO::StepIO;

  void outComplete(const popart::TensorId& id) override {
    if (id != lossName) return;
    const bool isLast = ++delivered == losses.size();
    // Ranks must end a run at the same point, so they compare notes at its last loss.
    if (shared && !isLast) return;
    const bool diverged = finitenessOf(losses) != Finiteness::Finite;
    if (!(shared ? ranks::Job::current().any("taking a step", diverged) : diverged)) {
      if (isLast) *mayUpdate = true;
      return;
    }
    tripped = true;
    fail("the loss is not finite");
  }

  std::string lossName;
  Array losses;
  bool shared = false;
  std::atomic<std::int64_t> delivered = 0;
  /// Set once the run is past its losses.
  bool* mayUpdate = nullptr;
  bool tripped = false;
};

/// The Variables that the forward pass changes, but for the random state.
std::vector<std::string> runningStatisticsOf(const popart::Ir& ir) {
  std::vector<std::string> names;
  for (const Value variable : ir.getMainGraphTensors().getOfType(popart::TensorType::Variable)) {
    const Op* modifier = modifierOf(variable);
    if (modifier != nullptr && modifier->settings.phase == popart::Phase::Forward &&
        variable->id != popart::reservedRandomSeedPrefix()) {
      names.push_back(variable->id);
    }
  }
  return names;
}

/// If loss scaling may skip the update, this makes a run say whether it did.
popart::Ir& reportingSkips(popart::Ir& ir) {
  if (!ir.containsTensor(popart::reservedFiniteGradientsId())) return ir;
  std::vector<popart::TensorId> anchors = ir.getDataFlow().anchors();
  anchors.emplace_back(popart::reservedFiniteGradientsId());
  ir.setDataFlow({1, anchors});
  return ir;
}

}  // namespace

CompiledStep::CompiledStep(StepGraph graph, Parameters& parameters,
                           std::shared_ptr<runtime::Arena> arena)
    : graph_(std::move(graph)),
      parameters_(parameters),
      statistics_(runningStatisticsOf(*graph_.ir)),
      executable_(reportingSkips(reportingCounts(*graph_.ir)), parameters, std::move(arena)) {
  // Their first values are in the parameters now.
  for (const Value variable : executable_.variables()) variable->data = {};
}

std::vector<Array> CompiledStep::run(const Arrays& inputs) {
  std::list<popart::ArrayWrapper> wrappers;
  std::map<popart::TensorId, popart::IArray&> feeds;
  std::map<popart::TensorId, popart::IArray&> anchors;
  std::vector<Array> results;
  for (const auto& [name, array] : inputs) feeds.emplace(name, wrappers.emplace_back(array));
  const auto receive = [&](const std::string& name) {
    const popart::TensorInfo info = anchorBufferInfo(*graph_.ir, name);
    Array buffer(info.dataType(), info.shape());
    anchors.emplace(name, wrappers.emplace_back(buffer));
    return buffer;
  };
  std::ranges::transform(withCounts(*graph_.ir, graph_.outputs), std::back_inserter(results),
                         receive);
  const std::string finite = popart::reservedFiniteGradientsId();
  const Array isUpdated = graph_.ir->isAnchored(finite) ? receive(finite) : Array();
  LossGuard io(feeds, anchors);
  if (graph_.updates) {
    io.mayUpdate = &isMidUpdate_;
    io.lossName = graph_.outputs.front();
    io.losses = results.front();
    io.shared = graph_.ir->getSessionOptions().enableDistributedReplicatedGraphs;
  }
  const Arrays before = isUpdated ? statistics() : Arrays();
  isMidUpdate_ = false;
  try {
    run(io);
    isMidUpdate_ = false;
  } catch (const Error&) {
    if (!io.tripped) throw;
  }
  if (isUpdated && !*isUpdated.data<bool>()) restore(before);
  return atTrueSizes(*graph_.ir, graph_.outputs, results);
}

void CompiledStep::run(popart::IStepIO& io) {
  const Arrays before = statistics();
  try {
    executable_.run(io);
  } catch (...) {
    restore(before);
    throw;
  }
}

Arrays CompiledStep::statistics() const {
  Arrays values;
  for (const std::string& name : statistics_) values[name] = parameters_.copyOf(name);
  return values;
}

void CompiledStep::restore(const Arrays& statistics) {
  for (const auto& [name, value] : statistics) parameters_.write(name, value);
}

Profile CompiledStep::profile(const Arrays& inputs) {
  using Clock = std::chrono::steady_clock;
  run(inputs);
  executable_.takeProfile();
  const Clock::time_point end = Clock::now() + std::chrono::seconds(1);
  while (Clock::now() < end) run(inputs);
  return executable_.takeProfile();
}

}  // namespace abele::train
