#include "train/run/run.hpp"

#include <chrono>
#include <cmath>
#include <filesystem>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "core/wording.hpp"
#include "popart/tensornames.hpp"
#include "train/figures/monitoring.hpp"
#include "train/run/agreement.hpp"
#include "train/run/keeper.hpp"
#include "train/run/run_log.hpp"
#include "train/run/schedule.hpp"
#include "train/run/starting_state.hpp"
#include "train/steps/finiteness.hpp"

namespace abele::train {
namespace {

using Clock = std::chrono::steady_clock;

/// How long a failing run may go on, to find the cause.
constexpr auto longestReplay = std::chrono::minutes(1);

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
    checkMonitor();
    const std::vector<Setting> settings = settingsOf(steps_.options(), options, dataOptions,
                                                     whole_ != nullptr ? whole_->batchSize() : 0);
    if (whole_ != nullptr && !checkpointOf(options).empty())
      keeper_.emplace(plan, settings, state_, log_);
    files.claim();
    requireNoCheckpoint(options);  // Another run may have ended while this one compiled.
    const bool isRetry = learner.changes() == past.changesWhenCut + 1;
    if (keeper_) keeper_->resume(isRetry ? past.unfinished : Circumstances());
    if (rank() == 0) log_ = RunLog(options.log, state_.log);
    past_ = {.epochsBegun = state_.earlierEpochs, .settings = settings, .options = options};
    firstStep_ = history().steps;
    if (whole_ != nullptr && !savedStep() && state_.earlierEpochs == 0) start_.emplace(steps_);
  }

  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  ~Run() {
    files.release();  // Before a signal that has been held ends the process.
    if (whole_ != nullptr)
      past_.epochsBegun = currentEpoch() + (history().epochSoFar.samples > 0 ? 1 : 0);
    past_.history = std::move(history());
  }

  void go() {
    try {
      // Only the labels show whether it is defined.
      if (options.monitor == Monitor::Auc && validation->whole() != nullptr && history().steps == 0)
        monitoredFigure(options, measureValidation());
      bool goOn = true;
      while (goOn && epochsDone() < options.epochs && !outOfPatience()) goOn = trainEpoch();
      learner.requireFiniteWeights();
      if (keeper_) keeper_->saveIfAsked();
      const bool allDone = epochsDone() == options.epochs;
      logEnd(allDone ? "finished" : outOfPatience() ? "patience" : "stopped");
    } catch (const Diverged& diverged) {
      logEnd("diverged");
      files.release();
      if (keeper_) keeper_->giveUp();
      past_.failure = explain(diverged);
      throw Divergence(past_.failure);
    } catch (...) {
      restoreRandomState();
      if (keeper_) keeper_->saveBeforeEnd("stopped");
      past_.unfinished = state_.circumstances;
      past_.changesWhenCut = learner.changes();
      throw;
    }
    for (const auto& [name, weight] : state_.bestWeights) parameters_.write(name, weight);
    past_.keptBest = options.keepBest && history().best() != nullptr;
    if (options.out.empty()) return;
    const HeldSignals held;
    saveModel();
    if (keeper_) keeper_->finish();
  }

 private:
  History& history() { return state_.history; }
  int epochsDone() const { return static_cast<int>(state_.history.epochs.size()); }
  /// Among all of the Trainer's, from 0.
  std::int64_t currentEpoch() const { return state_.earlierEpochs + epochsDone(); }

  bool outOfPatience() const {
    return options.patience && state_.history.validationsSinceBest() >= *options.patience;
  }

  void checkMonitor() const {
    if (const auto form = outcomeForm()) requireMonitorable(options, *form, steps_.options().loss);
  }

  /// Returns whether it was finished, and the observer wants more.
  bool trainEpoch() {
    bool goOn = true;
    const auto afterStep = [&](const Metrics& totals, const Metrics& batch) {
      noteRandomState();
      history().epochSoFar = totals;
      history().addStep(batch, rates_.at(history().steps, epochsDone()), lossScale_);
      if (history().steps == 1) checkMonitor();
      Progress now = progress();
      log_.step(now, batch);
      if (!now.endsEpoch()) {
        validateIfDue(now);
        goOn = tell(now) && !outOfPatience();
      }
      prepareStep(history().steps, epochsDone());
      if (savedStep() || Clock::now() - started_ > longestReplay) start_.reset();
      return goOn;
    };
    noteRandomState();
    if (history().epochSoFar.samples > 0) {
      // The run may have been cut off in a validation.
      Progress now = progress();
      if (!now.endsEpoch() && validateIfDue(now) && (!tell(now) || outOfPatience())) return false;
    }
    prepareStep(history().steps, epochsDone());
    training.run(currentEpoch(), history().epochSoFar, afterStep);
    if (!goOn) return false;
    endEpoch();
    return tell(history().epochs.back());
  }

  bool tell(const Progress& progress) {
    const auto ask = [&] {
      const ImpatientSignals impatient;
      return observer(progress);
    };
    const bool goOn = !onAnyRank("asking its observer", observer && !ask());
    if (keeper_) keeper_->saveIfDue();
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
    if (history().isValidated()) {
      // Batches do not say that the last is the last.
      report.validation = latest_;
      report.best = history().validations.back().report.best;
    } else if (validation != nullptr) {
      validate(report);
    }
    history().epochs.push_back(report);
    history().epochSoFar = {};
    log_.epoch(history().epochs.back());
    if (keeper_) keeper_->saveIfAsked();
  }

  bool validateIfDue(Progress& report) {
    const std::optional<std::int64_t>& period = options.validateEvery;
    if (!period || report.step % *period != 0 || history().isValidated()) return false;
    validate(report);
    log_.validation(report);
    return true;
  }

  void validate(Progress& report) {
    report.validation = latest_ = measureValidation();
    history().addValidation(report, monitoredFigure(options, latest_), options.monitor);
    noteRandomState();
    if (!options.keepBest || !report.best) return;
    for (const std::string& name : learner.changingWeights())
      state_.bestWeights[name] = parameters_.copyOf(name);
  }

  /// A signal does not wait for this to end. The run is saved as it was before.
  Metrics measureValidation() {
    for (;;) {
      bool isCut = false;
      const auto listener = [&](const Metrics&, const Metrics&) {
        // Batches might not come a second time.
        isCut = validation->whole() != nullptr && keeper_ && keeper_->signalWaits();
        return !isCut;
      };
      Metrics totals = measureWithFigures(*validation, outcomeForm, listener);
      if (!isCut || totals.samples == validation->whole()->sampleCount()) return totals;
      restoreRandomState();
      keeper_->saveIfDue();
    }
  }

  // Work that is cut short may have drawn numbers, which it must draw again when it is repeated.

  void noteRandomState() {
    if (keeper_ && parameters_.contains(randomName_)) random_ = parameters_.copyOf(randomName_);
  }

  void restoreRandomState() {
    if (random_) parameters_.write(randomName_, random_);
  }

  std::optional<std::int64_t> savedStep() const {
    return keeper_ ? keeper_->savedStep() : std::nullopt;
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
    if (const auto saved = savedStep()) {
      message += fmt::format("; '{}' holds the run after step {}", keeper_->path(), *saved);
    }
    return message;
  }

  /// The weights that the last step started from are gone. But a run repeats itself, so this gets
  /// them back from the checkpoint or from the start, and watches that step's backward pass.
  std::string replay() {
    const std::int64_t last = history().steps - 1;
    std::int64_t step = savedStep().value_or(0);
    const bool canRepeat =
        savedStep() ? std::filesystem::exists(keeper_->path()) : start_ && start_->isWhole();
    const auto timeEach =
        (Clock::now() - started_) / std::max<std::int64_t>(last + 1 - firstStep_, 1);
    const bool isTooLong = timeEach * (last - step) > longestReplay;
    if (onAnyRank("looking for a cause", !canRepeat || step > last || isTooLong)) return "";
    if (savedStep()) {
      keeper_->reload();
    } else {
      start_->restore();
    }
    const std::int64_t perEpoch = *training.stepCount();
    const auto epochOf = [&](std::int64_t each) { return state_.earlierEpochs + each / perEpoch; };
    const auto samplesBefore = [&](std::int64_t each) {
      return whole_->samplesIn(each % perEpoch);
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
  /// The last validation, with all its figures.
  Metrics latest_;
  RunLog log_;
  std::optional<Keeper> keeper_;
  const std::string randomName_ = popart::reservedRandomSeedPrefix();
  Array random_;
  Clock::time_point started_ = Clock::now();
  std::int64_t firstStep_ = 0;
  /// While a replay could start from it.
  std::optional<StartingState> start_;
};

}  // namespace

void checkRunOptions(const RunOptions& options, bool isWhole, bool validates) {
  require(options.epochs >= 1, "the number of epochs must be at least 1, and is {}",
          options.epochs);
  require(options.patience.value_or(1) >= 1, "the patience must be at least 1, and is {}",
          options.patience.value_or(1));
  const bool compares = options.patience || options.keepBest || options.monitor != Monitor::Loss;
  require(validates || !compares, "stopping early and keeping the best epoch need validation data");
  require(options.validateEvery.value_or(1) >= 1,
          "the steps between validations must be at least 1, and are {}",
          options.validateEvery.value_or(1));
  require(validates || !options.validateEvery, "validating within an epoch needs validation data");
  require(options.checkpointMinutes.value_or(0) >= 0,
          "the minutes between checkpoints must be at least 0, and are {}",
          options.checkpointMinutes.value_or(0));
  require(options.resume || !options.allowChanges, "allowing changes applies only to resuming");
  require(!options.resume || !checkpointOf(options).empty(),
          "resuming needs the path of a checkpoint");
  require(
      isWhole || (options.checkpoint.empty() && !options.resume),
      "a checkpoint needs data that is given whole, since a place among batches cannot be saved");
}

void carryOut(const RunPlan& plan, PastRuns& past) { Run(plan, past).go(); }

}  // namespace abele::train
