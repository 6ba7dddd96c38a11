#include "train/steps/compiled_step.hpp"

#include <chrono>
#include <list>

#include "core/error.hpp"
#include "popart/ndarraywrapper.hpp"

#include "popart/stepio.hpp"

#include "runtime/ranks/job.hpp"
#include "train/steps/finiteness.hpp"

namespace abele::train {
namespace {

/// Ends a run as soon as it delivers a loss that is not finite, which costs other runs nothing.
class LossGuard : public popart::StepIO {
 public:
  using StepIO::StepIO;

  void outComplete(const popart::TensorId& id) override {
    // Ranks must end a run at the same point, so they compare notes at its last loss.
    if (id != lossName || (shared && ++delivered < losses.size())) return;
    const bool diverged = finitenessOf(losses) != Finiteness::Finite;
    if (!(shared ? ranks::Job::current().any("taking a step", diverged) : diverged)) return;
    tripped = true;
    fail("the loss is not finite");
  }

  std::string lossName;
  Array losses;
  bool shared = false;
  std::int64_t delivered = 0;
  bool tripped = false;
};

}  // namespace

CompiledStep::CompiledStep(StepGraph graph, Parameters& parameters,
                           std::shared_ptr<runtime::Arena> arena)
    : graph_(std::move(graph)), executable_(*graph_.ir, parameters, std::move(arena)) {
  // Their first values are in the parameters now.
  for (const Value variable : executable_.variables()) variable->data = {};
}

std::vector<Array> CompiledStep::run(const Arrays& inputs) {
  std::list<popart::ArrayWrapper> wrappers;
  std::map<popart::TensorId, popart::IArray&> feeds;
  std::map<popart::TensorId, popart::IArray&> anchors;
  std::vector<Array> results;
  for (const auto& [name, array] : inputs) feeds.emplace(name, wrappers.emplace_back(array));
  for (const std::string& name : graph_.outputs) {
    const popart::TensorInfo info = anchorBufferInfo(*graph_.ir, name);
    anchors.emplace(name,
                    wrappers.emplace_back(results.emplace_back(info.dataType(), info.shape())));
  }
  LossGuard io(feeds, anchors);
  if (graph_.updates) {
    io.lossName = graph_.outputs.front();
    io.losses = results.front();
    io.shared = graph_.ir->getSessionOptions().enableDistributedReplicatedGraphs;
  }
  try {
    executable_.run(io);
  } catch (const Error&) {
    if (!io.tripped) throw;
  }
  return results;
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
