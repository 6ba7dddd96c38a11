#include "train/run/keeper.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "train/run/agreement.hpp"
#include "train/run/rescue.hpp"
#include "train/run/spares.hpp"

namespace abele::train {
namespace {

namespace fs = std::filesystem;

constexpr const char* startName = "starting weights";
constexpr const char* filesName = "data files";

constexpr double usualSecondsBetweenSaves = 300;
/// A spare checkpoint waits this many times as long as it takes.
constexpr double workPerSave = 100;

double secondsSince(std::chrono::steady_clock::time_point time) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - time).count();
}

/// As on a slow disk.
double guessSecondsToSave(const Learner& learner) {
  double bytes = 0;
  for (const std::string& name : learner.steps.state())
    bytes += static_cast<double>(learner.model.parameters.at(name).info.nbytes());
  return 0.01 + bytes / 200e6;
}

/// A checkpoint that the user asks for may differ in these. One that is found unasked may not.
Circumstances circumstancesOf(const RunPlan& plan) {
  const TrainerOptions& trainer = plan.learner.steps.options();
  const bool validatesBatches = plan.validation != nullptr && plan.validation->whole() == nullptr;
  return {{"epochs", fmt::to_string(plan.options.epochs)},
          {"accumulate", fmt::to_string(trainer.accumulation.value_or(1))},
          {"replicas", fmt::to_string(trainer.replicas)},
          {"pipeline", fmt::to_string(trainer.pipelineStages)},
          {"threads", fmt::to_string(trainer.threads.value_or(0))},
          {"val", validatesBatches ? "batches" : ""},
          {startName, plan.learner.digestIfChanged()},
          {filesName, plan.fileStamps()}};
}

}  // namespace

Keeper::Keeper(const RunPlan& plan, std::vector<Setting> settings, RunState& state,
               const RunLog& log)
    : learner_(plan.learner),
      options_(plan.options),
      files_(plan.files),
      state_(state),
      log_(log),
      path_(checkpointOf(options_)),
      isSpare_(options_.checkpoint.empty()),
      identity_(std::move(settings), learner_.givenDigest(), learner_.steps.options(),
                *plan.training.whole(),
                plan.validation != nullptr ? plan.validation->whole() : nullptr),
      checkpoint_(options_, identity_, *plan.training.whole(), plan.validation),
      secondsToSave_(guessSecondsToSave(learner_)),
      process_(::getpid()) {
  if (isSpare_) state_.circumstances = circumstancesOf(plan);
  signals_.emplace();
}

void Keeper::resume(const Circumstances& unfinished) {
  const std::vector<std::string> spares = isSpare_ ? sparesAt(path_) : std::vector<std::string>();
  // Data that cannot be read is an error now, and no reason to start afresh. And a launcher leaves
  // no time to read it after a signal.
  if (!isSpare_ || !spares.empty() || (rankCount() > 1 && rank() == 0)) identity_.full();
  if (isSpare_) identity_.brief();
  const std::string source = isSpare_ ? chooseSpare(spares, unfinished)
                             : options_.resume && fs::exists(path_) ? path_
                                                                    : "";
  if (!source.empty()) {
    Circumstances own = std::move(state_.circumstances);
    state_ = checkpoint_.load(source, learner_);
    if (isSpare_) own[startName] = state_.circumstances[startName];
    state_.circumstances = std::move(own);
    noteSaved();
  }
  requireSameStep(state_.history.steps, path_);
  if (!source.empty() && rank() == 0) {
    if (!options_.resume || source != path_) {
      logAt(LogLevel::Warning, "resuming from '{}' after step {}", source, state_.history.steps);
    }
    if (source != path_) {
      setAside(path_);
      fs::rename(source, path_);
    }
  }
  started_ = lastTry_ = Clock::now();
}

std::string Keeper::chooseSpare(const std::vector<std::string>& spares,
                                const Circumstances& unfinished) {
  std::string chosen;
  std::string objection;
  for (const std::string& spare : spares) {
    try {
      checkSpare(spare, unfinished);
      chosen = spare;
      break;
    } catch (const Error& error) {
      if (spare == path_) objection = error.what();
    }
  }
  // With `resume`, loading it gives the error.
  if (options_.resume) return chosen.empty() && !objection.empty() ? path_ : chosen;
  if (!onAnyRank("looking for a checkpoint", chosen.empty())) return chosen;
  if (!chosen.empty()) objection = fmt::format("not every rank can read '{}'", chosen);
  if (rank() != 0 || objection.empty()) return {};
  const std::string aside = setAside(path_);
  logAt(LogLevel::Warning, "starting afresh: {}{}", objection,
        aside.empty() ? "" : fmt::format("; that file is kept as '{}'", aside));
  return {};
}

void Keeper::checkSpare(const std::string& spare, const Circumstances& unfinished) {
  RunState stored = checkpoint_.check(spare, learner_);
  if (options_.resume) return;
  for (const auto& [name, value] : state_.circumstances) {
    const std::string& old = stored.circumstances[name];
    // All of the data says more than its files' times. And a Trainer whose run was cut off has
    // moved on from its start.
    if (old == value || (name == filesName && !stored.isOfFewData) ||
        (name == startName && unfinished.contains(name) && unfinished.at(name) == old)) {
      continue;
    }
    fail("cannot resume from '{}': it differs in its {}", spare, name);
  }
}

bool Keeper::signalWaits() { return onAnyRank("looking for a signal", signals_->waiting()); }

bool Keeper::isDue() const {
  const double waited = secondsSince(lastTry_);
  if (options_.checkpointMinutes) return waited >= 60 * *options_.checkpointMinutes;
  if (!isSpare_) return waited >= usualSecondsBetweenSaves;
  // A kill costs a short run a quarter of its time at most, and a long one does not wear the disk.
  const double wanted = std::max(secondsSince(started_) / 4,
                                 workPerSave * (secondsToSave_ + identity_.secondsForFull()));
  return waited >=
         std::max(std::min(wanted, usualSecondsBetweenSaves), workPerSave * secondsToSave_);
}

void Keeper::saveIfDue() {
  if (!onAnyRank("reading the clock", signals_->waiting() || isDue())) return;
  if (!signalWaits()) {
    save();
    return;
  }
  const bool isSaved = saveBeforeEnd("interrupted");
  // When one rank ends, the launcher ends the others. So none may end before rank 0 has saved.
  if (onAnyRank("waiting for the checkpoint", isSaved)) noteSaved();
  signalledStep_ = state_.history.steps;
  files_.release();
  signals_->letPass();
  files_.claim();
}

void Keeper::saveIfAsked() {
  if (!isSpare_) save();
}

void Keeper::save() {
  if (savedStep_ == state_.history.steps && savedEpochs_ == state_.history.epochs.size()) return;
  // A loss is measured before its update, so only the weights show what the last update did.
  learner_.requireFiniteWeights();
  bool hasFailed = false;
  try {
    if (rank() == 0) saveTo(path_);
  } catch (const Error& error) {
    if (!isSpare_) throw;
    hasFailed = true;
    if (!std::exchange(hasWarned_, true))
      logAt(LogLevel::Warning, "{}; the run goes on, and will try again", error.what());
  }
  lastTry_ = Clock::now();
  if (!isSpare_ || !onAnyRank("saving the run", hasFailed)) noteSaved();
}

bool Keeper::saveBeforeEnd(std::string_view how) {
  const std::int64_t step = state_.history.steps;
  // In Python a signal comes back as an exception.
  if (step == 0 || step == signalledStep_ || rank() != 0 || ::getpid() != process_) return false;
  std::string place = path_;
  std::error_code ignored;
  try {
    require(!learner_.steps.isMidUpdate(), "the next one failed in its update");
    learner_.requireFiniteWeights();
    try {
      if (savedStep_ != step || !fs::exists(path_, ignored)) saveTo(path_);
    } catch (const Error&) {
      place = writeElsewhere(path_, [&](const std::string& other) { saveTo(other); });
      if (place.empty()) throw;
    }
    logAt(LogLevel::Warning, "{} after step {}, which '{}' holds for resuming{}", how, step, place,
          place != path_ ? "; name it as the checkpoint"
          : isSpare_     ? "; the same command goes on from it"
                         : "");
    return place == path_;
  } catch (const Error& error) {
    logAt(LogLevel::Warning, "{} after step {}, which is not saved: {}", how, step, error.what());
    return false;
  }
}

void Keeper::saveTo(const std::string& path) {
  const std::vector<Setting>& identity = settings();
  const Clock::time_point start = Clock::now();
  state_.log = log_.mark();
  Checkpoint::save(path, identity, state_, learner_);
  secondsToSave_ = secondsSince(start);
}

void Keeper::noteSaved() {
  savedStep_ = state_.history.steps;
  savedEpochs_ = state_.history.epochs.size();
}

const std::vector<Setting>& Keeper::settings() {
  try {
    if (!isDataLost_) return identity_.full();
  } catch (const Error&) {
    isDataLost_ = true;
  }
  return identity_.brief();
}

void Keeper::finish() {
  std::error_code ignored;  // If it stays, the same command only ends sooner.
  if (isSpare_ && rank() == 0) fs::remove(path_, ignored);
}

}  // namespace abele::train
