#include "train/run/keeper.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "train/run/agreement.hpp"
#include "train/run/rescue.hpp"

namespace abele::train {
namespace {

namespace fs = std::filesystem;

constexpr double usualSecondsBetweenSaves = 300;
/// A spare checkpoint waits this many times as long as it takes.
constexpr double workPerSave = 100;
/// Another run's spare checkpoint is kept if it holds more training than this.
constexpr double secondsWorthKeeping = 60;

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

bool isWorthKeeping(const std::string& checkpoint) try {
  return secondsInCheckpoint(checkpoint) > secondsWorthKeeping;
} catch (const Error&) {
  return true;  // It may be anything of the user's.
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
      process_(::getpid()) {}

void Keeper::resume() {
  const bool exists = fs::exists(path_);
  // Data that cannot be read is an error now, and no reason to start afresh.
  if (exists || !isSpare_) identity_.full();
  if (isSpare_) {
    identity_.brief();
    state_.startDigest = learner_.digestIfChanged();
  }
  if (options_.resume ? exists : isSpare_ && spareSuits()) {
    state_ = checkpoint_.load(path_, learner_);
    noteSaved();
    if (!options_.resume && rank() == 0) {
      logAt(LogLevel::Warning, "resuming from '{}' after step {}; to start afresh, remove it",
            path_, state_.history.steps);
    }
  }
  requireSameStep(state_.history.steps, path_);
  started_ = lastTry_ = Clock::now();
  signals_.emplace();
}

bool Keeper::spareSuits() {
  const bool exists = fs::exists(path_);
  std::string reason;
  try {
    require(!exists || checkpoint_.check(path_, learner_).startDigest == state_.startDigest,
            "cannot resume from '{}': it started from other weights", path_);
  } catch (const Error& error) {
    reason = error.what();
  }
  if (!onAnyRank("looking for a checkpoint", !exists || !reason.empty())) return true;
  if (exists && rank() == 0)
    setSpareAside(reason.empty() ? fmt::format("not every rank can read '{}'", path_) : reason);
  return false;
}

void Keeper::setSpareAside(const std::string& reason) const {
  // Advice on how to resume would come too late.
  std::string message = "starting afresh: " + reason.substr(0, reason.rfind("; to go on"));
  if (isWorthKeeping(path_)) {
    std::string aside;
    for (int n = 1; aside.empty() || fs::exists(fs::symlink_status(aside)); ++n)
      aside = fmt::format("{}.{}", path_, n);
    fs::rename(path_, aside);
    message += fmt::format("; that file is kept as '{}'", aside);
  }
  logAt(LogLevel::Warning, "{}", message);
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
  files_.whileUnclaimed([&] { signals_->letPass(); });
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
