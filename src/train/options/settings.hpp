#pragma once

#include <string>
#include <vector>

#include "abele/trainer.hpp"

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

/// Those that options give, in the order of blame. How work is spread over threads, stages and
/// replicas is among them only `forRanks`.
std::vector<Setting> settingsOf(const TrainerOptions& trainer, const RunOptions& run,
                                const DataOptions& data, std::int64_t batchSize,
                                bool forRanks = false);

}  // namespace abele::train
