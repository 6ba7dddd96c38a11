#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "train/passes/data_passes.hpp"
#include "train/run/digests.hpp"
#include "train/run/history.hpp"
#include "train/run/learner.hpp"

namespace abele::train {

/// All of a run between two steps, besides what its Parameters hold.
struct RunState {
  /// The epochs that the Trainer had begun before the run. Each has an order of samples of its own.
  std::int64_t earlierEpochs = 0;
  History history;
  /// Those that training changes, if the best epoch is kept and there is one.
  Arrays bestWeights;
  /// How long the log was.
  std::int64_t logBytes = 0;
};

/// What a run was not told but chose, and must choose again to go on.
struct RunChoices {
  WeightRules rules = WeightRules::Evidence;
  /// If it has a batch norm, whose statistics depend on this.
  std::optional<std::int64_t> accumulation;
};

RunChoices choicesInCheckpoint(const std::string& path);

/// The file that a run is saved in. docs/checkpoint-format.md lists its records.
class Checkpoint {
 public:
  Checkpoint(const RunOptions& options, std::vector<Setting> settings, const LossPass& training,
             const DataPasses* validation)
      : options_(options),
        settings_(std::move(settings)),
        training_(training),
        validation_(validation) {}

  /// If this fails, the file is as it was.
  void save(const RunState& state, const Learner& learner) const;
  /// Changes nothing unless the file is whole, and is of this run.
  RunState load(Learner& learner) const;

 private:
  const RunOptions& options_;
  std::vector<Setting> settings_;
  const LossPass& training_;
  /// May be null.
  const DataPasses* validation_;
};

}  // namespace abele::train
