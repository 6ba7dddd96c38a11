#pragma once

#include <cstdint>
#include <optional>

#include "abele/run_options.hpp"

namespace abele::train {

/// The learning rate of each step of a run.
class LearningRates {
 public:
  /// Throws if the options contradict each other, or need the steps of an epoch and lack them.
  /// It follows `peak`, which must outlive it.
  LearningRates(const RunOptions& options, const double& peak,
                std::optional<std::int64_t> stepsPerEpoch);

  /// Both count from 0.
  double at(std::int64_t step, std::int64_t epoch) const;

 private:
  const RunOptions& options_;
  const double& peak_;
  /// Of the whole run.
  std::int64_t steps_;
};

}  // namespace abele::train
