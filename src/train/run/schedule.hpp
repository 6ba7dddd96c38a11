#pragma once

#include <cstdint>

#include "abele/run_options.hpp"

namespace abele::train {

/// The learning rate of each step of a run.
class LearningRates {
 public:
  /// Throws if the options contradict each other.
  LearningRates(const RunOptions& options, double peak, std::int64_t stepsPerEpoch);

  /// Steps count from 0.
  double at(std::int64_t step) const;

 private:
  const RunOptions& options_;
  double peak_;
  std::int64_t stepsPerEpoch_;
};

inline constexpr double defaultDecayFactor = 0.1;

}  // namespace abele::train
