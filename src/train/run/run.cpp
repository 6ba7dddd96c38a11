#include "train/run/run.hpp"

#include <chrono>
#include <cmath>
#include <filesystem>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/log.hpp"
#include "core/wording.hpp"
#include "popart/tensornames.hpp"
#include "runtime/ranks/job.hpp"
#include "train/run/agreement.hpp"
#include "train/run/checkpoint.hpp"
#include "train/run/held_signals.hpp"
#include "train/run/run_log.hpp"
#include "train/run/schedule.hpp"
#include "train/run/starting_state.hpp"
#include "train/steps/finiteness.hpp"

namespace abele::train {
namespace {

using Clock = std::chrono::steady_clock;

/// How long a failing run may go on, to find the cause.
constexpr auto longestReplay = std::chrono::minutes(1);

/// Each choice that depends on more than the metrics goes through this, so that the ranks stay in
/// step.
bool onAnyRank(std::string_view topic, bool holds) {
  return ranks::Job::current().any(topic, holds);
}

class Run : RunPlan {
 public:
  Run(const RunPlan& plan, PastRuns& past)
      : RunPlan(plan),
        past_(past),
        steps_(learner.steps),
        parameters_(learner.model.parameters),
        whole_(training.whole()),
        rates_(options, steps_.options().learningRate, training.stepCount()),
        state_{.earlierEpochs = past.epochsBegun} {
    const std::string& loss = steps_.options().loss;
    require(options.monitor == Monitor::Loss || loss == data::crossEntropyName ||
                loss == data::binaryCrossEntropyName,
            "the loss '{}' has no accuracy to monitor", loss);
    const std::vector<Setting> settings = settingsOf(steps_.options(), options, dataOptions,
                                                     whole_ != nullptr ? whole_->batchSize() : 0);
    if (!options.checkpoint.empty()) {
      checkpoint_.emplace(options,
                          withDigests(settings, learner.givenDigest(), steps_.options(), *whole_,
                                      validation != nullptr ? validation->whole() : nullptr),
                          *whole_, validation);
      if (rank() == 0) removeAbandonedWrites(options.checkpoint);
      if (options.resume && std::filesystem::exists(options.checkpoint)) {
        state_ = checkpoint_->load(learner);
        savedStep_ = history().steps;
      }
      requireSameStep(history().steps, options.checkpoint);
    }
    if (rank() == 0) log_ = RunLog(options.log, state_.logBytes);
    past_ = {.epochsBegun = state_.earlierEpochs, .settings = settings};
    if (checkpoint_) signals_.emplace();
    if (whole_ != nullptr && !savedStep_ && state_.earlierEpochs == 0) start_.emplace(steps_);
  }

  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  ~Run() {
    if (whole_ != nullptr)
      past_.epochsBegun = currentEpoch() + (history().epochSoFar.samples > 0 ? 1 : 0);
    past_.history = std::move(history());
  }

  void go() {
    try {
      bool goOn = true;
      while (goOn && epochsDone() < options.epochs && !outOfPatience()) goOn = trainEpoch();
      if (savedStep_ != history().steps) save();
      const bool allDone = epochsDone() == options.epochs;
      logEnd(allDone ? "finished" : outOfPatience() ? "patience" : "stopped");
    } catch (const Diverged& diverged) {
      logEnd("diverged");
      signals_.reset();
      past_.failure = explain(diverged);
      throw Divergence(past_.failure);
    }
    for (const auto& [name, weight] : state_.bestWeights) parameters_.write(name, weight);
    if (options.keepBest) past_.keptEpoch = history().bestEpoch();
  }

 private:
  History& history() { return state_.history; }
  int epochsDone() const { return static_cast<int>(state_.history.epochs.size()); }
  /// Among all of the Trainer's, from 0.
  std::int64_t currentEpoch() const { return state_.earlierEpochs + epochsDone(); }

  bool outOfPatience() const {
    return options.patience && epochsDone() - state_.history.bestEpoch() >= *options.patience;
  }

  /// Returns whether the observer wants more.
  bool trainEpoch() {
    bool goOn = true;
    const auto afterStep = [&](const Metrics& totals, const Metrics& batch) {
      history().epochSoFar = totals;
      history().addStep(batch, rates_.at(history().steps, epochsDone()), lossScale_);
      const Progress now = progress();
      log_.step(now, batch);
      if (!now.endsEpoch()) goOn = tell(now);
      prepareStep(history().steps, epochsDone());
      if (Clock::now() - savedTime_ > longestReplay) start_.reset();
      return goOn;
    };
    prepareStep(history().steps, epochsDone());
    training.run(currentEpoch(), history().epochSoFar, afterStep);
    if (!goOn) return false;
    endEpoch();
    return tell(history().epochs.back());
  }

  bool tell(const Progress& progress) {
    const bool goOn = !onAnyRank("asking its observer", observer && !observer(progress));
    saveIfDue();
    return goOn;
  }

  void prepareStep(std::int64_t step, std::int64_t epoch) {
    steps_.setLearningRate(rates_.at(step, epoch));
    lossScale_ = learner.lossScale();
  }

  /// After a step.
  Progress progress() {
    const CurvePoint& last = history().curve.back();
    return {.epoch = epochsDone() + 1,
            .epochs = options.epochs,
            .samplesPerEpoch = whole_ != nullptr ? whole_->sampleCount() : 0,
            .training = history().epochSoFar,
            .step = last.step,
            .learningRate = last.learningRate,
            .lossScale = last.lossScale};
  }

  void endEpoch() {
    Progress report = progress();
    report.samplesPerEpoch = report.training.samples;
    if (validation != nullptr) report.validation = validate();
    history().addEpoch(report, options.monitor);
    history().epochSoFar = {};
    if (options.keepBest && history().epochs.back().best) {
      for (const std::string& name : learner.changingWeights())
        state_.bestWeights[name] = parameters_.copyOf(name);
    }
    log_.epoch(history().epochs.back());
    if (checkpoint_) save();
  }

  /// A signal does not wait for this to end. The run is saved as it was before.
  Metrics validate() {
    const std::string random = popart::reservedRandomSeedPrefix();
    const Array before = parameters_.contains(random) ? parameters_.copyOf(random) : Array();
    for (;;) {
      bool isCut = false;
      const Metrics totals = validation->run(std::nullopt, {}, [&](const Metrics&, const Metrics&) {
        // Batches might not come a second time.
        isCut = validation->whole() != nullptr && signalWaits();
        return !isCut;
      });
      if (!isCut || totals.samples == validation->whole()->sampleCount()) return totals;
      if (before) parameters_.write(random, before);
      saveIfDue();
    }
  }

  bool signalWaits() { return signals_ && onAnyRank("looking for a signal", signals_->waiting()); }

  void saveIfDue() {
    if (!checkpoint_) return;
    const bool interrupted = signalWaits();
    const std::chrono::duration<double, std::ratio<60>> minutes = Clock::now() - savedTime_;
    const bool due =
        interrupted || onAnyRank("reading the clock", minutes.count() >= options.checkpointMinutes);
    if (due && savedStep_ != history().steps) save();
    if (!interrupted) return;
    if (rank() == 0) {
      logAt(LogLevel::Warning, "interrupted after step {}, which '{}' holds for resuming",
            history().steps, options.checkpoint);
    }
    // When one rank ends, the launcher ends the others. So none may end before rank 0 has saved.
    ranks::Job::current().gather("waiting for the checkpoint", "");
    signals_->letPass();
  }

  /// A loss is measured before its update, so only the weights show what the last update did.
  void save() {
    learner.requireFiniteWeights();
    if (!checkpoint_) return;
    state_.logBytes = log_.bytes();
    if (rank() == 0) checkpoint_->save(state_, learner);
    start_.reset();
    savedStep_ = history().steps;
    savedTime_ = Clock::now();
  }

  void logEnd(std::string_view reason) { log_.end(reason, history().steps, history().bestEpoch()); }

  std::string explain(const Diverged& diverged) {
    const std::int64_t steps = history().steps;
    std::string message =
        fmt::format("training diverged after {}: {}", counted(steps, "step"), diverged.what());
    if (const std::string cause = diverged.byUpdate ? replay() : ""; !cause.empty()) {
      message += fmt::format("; in step {}, {}", steps, cause);
    }
    message += fmt::format("; {}", divergenceAdvice);
    if (savedStep_) {
      message += fmt::format("; '{}' holds the run after step {}", options.checkpoint, *savedStep_);
    }
    return message;
  }

  /// The weights that the last step started from are gone. But a run repeats itself, so this gets
  /// them back from the checkpoint or from the start, and watches that step's backward pass.
  std::string replay() {
    const std::int64_t last = history().steps - 1;
    std::int64_t step = savedStep_.value_or(0);
    const bool canRepeat =
        savedStep_ ? std::filesystem::exists(options.checkpoint) : start_ && start_->isWhole();
    const bool isTooLong = Clock::now() - savedTime_ > longestReplay;
    if (onAnyRank("looking for a cause", !canRepeat || step > last || isTooLong)) return "";
    if (savedStep_) {
      checkpoint_->load(learner);
    } else {
      start_->restore();
    }
    const std::int64_t perEpoch = *training.stepCount();
    const auto epochOf = [&](std::int64_t each) { return state_.earlierEpochs + each / perEpoch; };
    const auto samplesBefore = [&](std::int64_t each) {
      return each % perEpoch * whole_->batchSize();
    };
    try {
      while (step < last) {
        prepareStep(step, step / perEpoch);
        whole_->runEpoch(epochOf(step), {.samples = samplesBefore(step)},
                         [&](const Metrics&, const Metrics&) {
                           ++step;
                           prepareStep(step, step / perEpoch);
                           return step < last;
                         });
      }
    } catch (const Diverged&) {
      return "";  // An observer had a hand in the run, and the replay has gone another way.
    }
    return whole_->watchBackward(epochOf(last), samplesBefore(last));
  }

  PastRuns& past_;
  Steps& steps_;
  Parameters& parameters_;
  /// Null if the data comes as batches.
  const LossPass* whole_;
  LearningRates rates_;
  RunState state_;
  /// Of the step in progress.
  std::optional<double> lossScale_;
  RunLog log_;
  std::optional<Checkpoint> checkpoint_;
  std::optional<std::int64_t> savedStep_;
  Clock::time_point savedTime_ = Clock::now();
  std::optional<HeldSignals> signals_;
  /// While a replay could start from it.
  std::optional<StartingState> start_;
};

}  // namespace

void checkRunOptions(const RunOptions& options, bool isWhole, bool validates) {
  require(options.epochs >= 1, "the number of epochs must be at least 1, and is {}",
          options.epochs);
  require(options.patience.value_or(1) >= 1, "the patience must be at least 1 epoch, and is {}",
          options.patience.value_or(1));
  const bool compares = options.patience || options.keepBest || options.monitor != Monitor::Loss;
  require(validates || !compares, "stopping early and keeping the best epoch need validation data");
  require(options.checkpointMinutes >= 0,
          "the minutes between checkpoints must be at least 0, and are {}",
          options.checkpointMinutes);
  require(options.resume || !options.allowChanges, "allowing changes applies only to resuming");
  require(!options.resume || !options.checkpoint.empty(),
          "resuming needs the path of a checkpoint");
  require(
      isWhole || options.checkpoint.empty(),
      "a checkpoint needs data that is given whole, since a place among batches cannot be saved");
  if (rank() != 0) return;  // It writes nothing.
  if (!options.log.empty()) requireWritable(options.log);
  if (options.checkpoint.empty()) return;
  requireWritable(options.checkpoint);
  require(options.resume || !std::filesystem::exists(options.checkpoint),
          "the checkpoint '{}' exists; resume from it, or remove it to start again",
          options.checkpoint);
}

void carryOut(const RunPlan& plan, PastRuns& past) { Run(plan, past).go(); }

}  // namespace abele::train
