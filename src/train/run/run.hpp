// One call of Trainer::train: epochs, the schedule, stopping, checkpoints and the log.

#pragma once

#include "abele/trainer.hpp"
#include "train/passes.hpp"
#include "train/run/history.hpp"
#include "train/run/settings.hpp"

namespace abele::train {

struct RunPlan {
  /// With the weights that the Trainer was given.
  const OnnxModel& model;
  const DataOptions& dataOptions;
  Sessions& sessions;
  const LossPass& training;
  /// May be null.
  const LossPass* validation;
  const RunOptions& options;
  const Trainer::Observer& observer;
};

/// What a Trainer remembers of its runs.
struct PastRuns {
  std::int64_t epochsBegun = 0;

  // Of the last one.
  History history;
  std::vector<Setting> settings;
  /// The epoch whose weights it went back to, or 0.
  int keptEpoch = 0;
  /// The message that it diverged with, if it did.
  std::string failure;
};

/// Refuses what can be refused before anything is compiled.
void checkRunOptions(const RunOptions& options, bool validates);

/// Keeps `past` up to date, also if it throws.
void carryOut(const RunPlan& plan, PastRuns& past);

}  // namespace abele::train
