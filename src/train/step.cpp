#include "train/step.hpp"

#include <chrono>
#include <list>

#include "core/error.hpp"
#include "popart/ndarraywrapper.hpp"
#include "popart/session.hpp"
#include "popart/stepio.hpp"
#include "popart/tensornames.hpp"
#include "runtime/ranks/job.hpp"
#include "train/divergence.hpp"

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

std::vector<Array> Step::run(const Arrays& inputs) const {
  std::list<popart::ArrayWrapper> wrappers;
  std::map<popart::TensorId, popart::IArray&> feeds;
  std::map<popart::TensorId, popart::IArray&> anchors;
  std::vector<Array> results;
  for (const auto& [name, array] : inputs) feeds.emplace(name, wrappers.emplace_back(array));
  for (const std::string& name : outputs_) {
    const popart::TensorInfo info = session_->getAnchorInfo(name);
    anchors.emplace(name,
                    wrappers.emplace_back(results.emplace_back(info.dataType(), info.shape())));
  }
  LossGuard io(feeds, anchors);
  const bool givesGradients = outputs_.front().starts_with(popart::reservedGradientPrefix());
  if (session_->getIr().isTraining() && !givesGradients) {
    io.lossName = outputs_.front();
    io.losses = results.front();
    io.shared = session_->getIr().getSessionOptions().enableDistributedReplicatedGraphs;
  }
  try {
    session_->run(io);
  } catch (const Error&) {
    if (!io.tripped) throw;
  }
  return results;
}

Profile Step::takeProfile() const { return session_->takeProfile(); }

Profile profileOf(const Step& step, const Arrays& inputs) {
  using Clock = std::chrono::steady_clock;
  step.run(inputs);
  step.takeProfile();
  const Clock::time_point end = Clock::now() + std::chrono::seconds(1);
  while (Clock::now() < end) step.run(inputs);
  return step.takeProfile();
}

}  // namespace abele::train
