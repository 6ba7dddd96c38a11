#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>

#include "train/run/checkpoint.hpp"
#include "train/run/held_signals.hpp"
#include "train/run/run.hpp"

namespace abele::train {

/// Keeps a run's finished steps: decides when its checkpoint is read and written.
///
/// A checkpoint that the options name is the user's, and is written after each epoch. Otherwise it
/// is a spare one beside the model. That must cost next to nothing and never be in the way, and it
/// goes when the model is saved.
class Keeper {
 public:
  /// The plan's data must be whole. `state` and `log` are saved as they are at the time.
  Keeper(const RunPlan& plan, std::vector<Setting> settings, RunState& state, const RunLog& log);

  const std::string& path() const { return path_; }
  /// The step that the file holds, if it is of this run.
  std::optional<std::int64_t> savedStep() const { return savedStep_; }

  // All ranks must call these together.

  /// Takes up the state that the file holds, if the run is to go on from it. `unfinished` is of the
  /// Trainer's last run, if that was cut off and nothing has been trained since.
  void resume(const Circumstances& unfinished);
  bool signalWaits();
  /// Saves if it is time, or if a signal waits, which it then lets pass.
  void saveIfDue();
  /// For the end of an epoch or of the run.
  void saveIfAsked();

  /// For a run that is being ended. It tries other places too, and says where. Returns whether
  /// `path` holds the run.
  bool saveBeforeEnd(std::string_view how);
  /// There is nothing more to save, so signals need not wait.
  void giveUp() { signals_.reset(); }
  /// Puts the saved weights back.
  void reload() { checkpoint_.load(path_, learner_); }
  /// The run's result is safe.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  /// Empty if the run starts afresh.
  std::string chooseSpare(const std::vector<std::string>& spares, const Circumstances& unfinished);
  void checkSpare(const std::string& spare, const Circumstances& unfinished);
  bool isDue() const;
  void save();
  void saveTo(const std::string& path);
  void noteSaved();
  const std::vector<Setting>& settings();

  Learner& learner_;
  const RunOptions& options_;
  RunFiles& files_;
  RunState& state_;
  const RunLog& log_;
  const std::string path_;
  const bool isSpare_;
  RunIdentity identity_;
  Checkpoint checkpoint_;
  std::optional<std::int64_t> savedStep_;
  std::size_t savedEpochs_ = 0;
  std::optional<std::int64_t> signalledStep_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point lastTry_ = started_;
  /// Of the last save, or a guess before the first.
  double secondsToSave_ = 0;
  bool isDataLost_ = false;
  bool hasWarned_ = false;
  pid_t process_;
  std::optional<HeldSignals> signals_;
};

}  // namespace abele::train
