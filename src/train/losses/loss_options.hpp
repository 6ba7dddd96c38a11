#pragma once

#include "abele/trainer.hpp"

namespace abele::train {

/// Throws for an option that no loss of these takes, or whose value is out of range.
void checkLossOptions(const TrainerOptions& options);

inline bool weighsClasses(const TrainerOptions& options) {
  return options.balanceClasses || !options.classWeights.empty();
}

}  // namespace abele::train
