#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "abele/trainer.hpp"

namespace abele::train {

/// One step, or several in a row.
struct CurvePoint {
  /// The last of them, counting from 1.
  std::int64_t step = 0;
  Metrics metrics;
  /// Of the last.
  double learningRate = 0;
  std::optional<double> lossScale;
};

/// How far a run has come, and by what way.
struct History {
  std::int64_t steps = 0;
  /// Of the epoch in progress. If it has all the samples, its validation is still to come.
  Metrics epochSoFar;
  /// The last report of each whole epoch.
  std::vector<Progress> epochs;
  /// All steps, in at most `mostPoints` points of equal length, but for the last.
  std::vector<CurvePoint> curve;

  static constexpr std::size_t mostPoints = 1024;

  /// Counts the step, and puts it on the curve.
  void addStep(const Metrics& metrics, double learningRate, std::optional<double> lossScale);
  /// Sets its `best`.
  void addEpoch(Progress progress, Monitor monitor);
  /// Counts from 1, and is 0 if there is none.
  int bestEpoch() const;
};

}  // namespace abele::train
