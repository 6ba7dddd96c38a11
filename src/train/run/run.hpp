// One call of Trainer::train: epochs, the schedule, stopping, checkpoints and the log.

#pragma once

#include "abele/trainer.hpp"
#include "train/figures/tally.hpp"
#include "train/options/settings.hpp"
#include "train/passes/data_passes.hpp"
#include "train/run/checkpoint.hpp"
#include "train/run/history.hpp"
#include "train/run/learner.hpp"
#include "train/run/run_files.hpp"

namespace abele::train {

struct RunPlan {
  Learner& learner;
  const DataOptions& dataOptions;
  const DataPasses& training;
  /// May be null.
  const DataPasses* validation;
  const RunOptions& options;
  const Trainer::Observer& observer;
  RunFiles& files;
  FormSource outcomeForm;
  /// Changes if a file of the data is written to.
  std::function<std::string()> fileStamps;
  /// Writes the model to the options' `out`.
  std::function<void()> saveModel;
};

/// What a Trainer remembers of its runs.
struct PastRuns {
  std::int64_t epochsBegun = 0;

  // Of the last one.
  History history;
  std::vector<Setting> settings;
  RunOptions options;
  /// Whether it went back to the weights of its best validation.
  bool keptBest = false;
  /// The message that it diverged with, if it did.
  std::string failure;
  /// If an exception has cut it off: its own, and Learner::changes at the time.
  Circumstances unfinished;
  std::int64_t changesWhenCut = 0;
};

/// Refuses what can be refused before anything is compiled.
void checkRunOptions(const RunOptions& options, bool isWhole, bool validates);

/// Keeps `past` up to date, also if it throws.
void carryOut(const RunPlan& plan, PastRuns& past);

}  // namespace abele::train
