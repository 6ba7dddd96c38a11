#pragma once

#include <string>
#include <vector>

#include "abele/trainer.hpp"
#include "train/passes.hpp"

namespace abele::train {

/// Something that decides a run's result, so that a resumed run must not differ in it.
struct Setting {
  /// A flag's name, or "model", "data" or "val". Checkpoints store it, so it never changes.
  std::string name;
  /// Empty for an option that is not in use. That is not stored, so a checkpoint still suits a
  /// later Abele that has more options.
  std::string value;
  enum Kind {
    Flag,
    /// RunOptions::allowChanges lets it differ.
    Adjustable,
    /// A checksum, which means nothing to a user.
    Digest,
  } kind = Flag;
};

std::string digestOf(const OnnxModel& model);
/// Reads every label. Of more than 256 MB of inputs it reads that much, evenly spread, so that
/// resuming does not take as long as an epoch.
std::string digestOf(const LossPass& pass);

/// Those that options give. How work is spread over threads, stages and replicas is not among them.
std::vector<Setting> settingsOf(const TrainerOptions& trainer, const RunOptions& run,
                                const DataOptions& data, std::int64_t batchSize);
/// Adds those that come from reading the model and the data.
std::vector<Setting> withDigests(std::vector<Setting> settings, const OnnxModel& model,
                                 const TrainerOptions& trainer, const LossPass& training,
                                 const LossPass* validation);

}  // namespace abele::train
