#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "train/passes/data_passes.hpp"
#include "train/run/digests.hpp"
#include "train/run/history.hpp"
#include "train/run/learner.hpp"
#include "train/run/records.hpp"
#include "train/run/run_log.hpp"

namespace abele::train {

/// What a checkpoint beside a model must share with a run, besides the settings, to serve it
/// unasked.
using Circumstances = std::map<std::string, std::string>;

/// All of a run between two steps, besides what its Parameters hold.
struct RunState {
  /// The epochs that the Trainer had begun before the run. Each has an order of samples of its own.
  std::int64_t earlierEpochs = 0;
  History history;
  /// Those that training changes, if the best epoch is kept and there is one.
  Arrays bestWeights;
  LogMark log;
  Circumstances circumstances;
  /// Whether the file that it was read from knows the data by only a few samples.
  bool isOfFewData = false;
};

/// What a run was not told but chose, and must choose again to go on.
struct RunChoices {
  WeightRules rules = WeightRules::Evidence;
  /// If it has a batch norm, whose statistics depend on this.
  std::optional<std::int64_t> accumulation;
};

/// Those in the checkpoint, if the options ask to resume and there is one.
std::optional<RunChoices> choicesToResume(const RunOptions& options);

/// The time that the steps which it holds have taken.
double secondsInCheckpoint(const std::string& path);

/// How one run is saved in a file. docs/checkpoint-format.md lists the records.
class Checkpoint {
 public:
  Checkpoint(const RunOptions& options, RunIdentity& identity, const LossPass& training,
             const DataPasses* validation)
      : options_(options), identity_(identity), training_(training), validation_(validation) {}

  /// `settings` are one of the identity's two lists. If this fails, the file is as it was.
  static void save(const std::string& path, const std::vector<Setting>& settings,
                   const RunState& state, const Learner& learner);
  /// Throws unless the file is whole, and is of this run. It leaves out the best weights.
  RunState check(const std::string& path, const Learner& learner) const;
  /// Changes nothing unless `check` would pass.
  RunState load(const std::string& path, Learner& learner) const;

 private:
  RunState check(const RecordReader& file, const Learner& learner) const;

  const RunOptions& options_;
  RunIdentity& identity_;
  const LossPass& training_;
  /// May be null.
  const DataPasses* validation_;
};

}  // namespace abele::train
