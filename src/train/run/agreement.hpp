// Checks that the ranks of a job are about to do the same work. With one rank they cost nothing.

#pragma once

#include <string>
#include <string_view>

#include "train/passes/loss_pass.hpp"

namespace abele::train {

class Agreement {
 public:
  explicit Agreement(const Steps& steps) : steps_(steps) {}

  /// Throws on all ranks if they differ in the model, its weights, the data or an option.
  /// `activity` completes "a rank is ...".
  void check(std::string_view activity, const LossPass& pass, const DataOptions& data = {},
             const RunOptions& run = {}, const LossPass* validation = nullptr);
  /// Training keeps equal weights equal, so they are read again only after this.
  void weightsWereSet() { modelDigest_.clear(); }

 private:
  const Steps& steps_;
  std::string modelDigest_;
};

/// Each choice that depends on more than the metrics goes through this, so that the ranks stay in
/// step. `activity` is as above.
bool onAnyRank(std::string_view activity, bool holds);

/// Throws on all ranks unless their checkpoints have brought them to the same step.
void requireSameStep(std::int64_t step, const std::string& checkpoint);

}  // namespace abele::train
