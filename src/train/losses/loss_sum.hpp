#pragma once

#include <memory>
#include <vector>

#include "train/losses/loss.hpp"

namespace abele::train {

struct WeightedLoss {
  std::unique_ptr<Loss> loss;
  /// With 0, it is only measured.
  double weight;
};

/// Each keeps a mean of its own. The terms and the outcomes are those of the first. Only the last
/// may be a function.
std::unique_ptr<Loss> sumOfLosses(std::vector<WeightedLoss> losses);

}  // namespace abele::train
