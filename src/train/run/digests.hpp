// Checksums by which a checkpoint, or another rank, knows the model and the data.

#pragma once

#include <string>
#include <vector>

#include "abele/trainer.hpp"
#include "train/options/settings.hpp"
#include "train/passes/loss_pass.hpp"

namespace abele::train {

/// Of the nodes, and of the weights as they are now.
std::string digestOf(const Model& model);
/// Reads every label. Of more than 256 MB of inputs it reads that much, evenly spread, so that
/// resuming does not take as long as an epoch.
std::string digestOf(const LossPass& pass);
/// Of a user's loss function. Empty for any other loss.
std::string lossDigestOf(const LossPass& pass);

/// What tells one run from another: its options, and what comes from reading the model and the
/// data.
class RunIdentity {
 public:
  /// `validation` may be null.
  RunIdentity(std::vector<Setting> settings, const std::string& modelDigest,
              const TrainerOptions& trainer, const LossPass& training, const LossPass* validation);

  const std::string& option(std::string_view name) const;
  /// The first call of each reads the data.
  const std::vector<Setting>& full();
  /// Of only a few samples, and so cheap enough to have ready in case the data goes away.
  const std::vector<Setting>& brief();
  /// About how long `full` will take, to judge by `brief`.
  double secondsForFull() const { return full_.empty() ? estimate_ : 0; }

  /// A setting that only `brief` has.
  static constexpr const char* briefName = "few-data";

 private:
  std::vector<Setting> common_;
  const LossPass& training_;
  const LossPass* validation_;
  std::vector<Setting> full_;
  std::vector<Setting> brief_;
  double estimate_ = 0;
};

}  // namespace abele::train
