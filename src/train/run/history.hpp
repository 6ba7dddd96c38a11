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

/// One measurement of the validation data.
struct Validation {
  /// Without the figures of single classes, of which a long run would gather too many.
  Progress report;
  /// The figure that is monitored.
  double value = 0;
};

/// How far a run has come, and by what way.
struct History {
  std::int64_t steps = 0;
  /// Of the epoch in progress. If it has all the samples, its validation is still to come.
  Metrics epochSoFar;
  /// The last report of each whole epoch.
  std::vector<Progress> epochs;
  /// Those that end an epoch too.
  std::vector<Validation> validations;
  /// How many of them there were with the best.
  std::int64_t untilBest = 0;
  /// All steps, in at most `mostPoints` points of equal length, but for the last.
  std::vector<CurvePoint> curve;

  static constexpr std::size_t mostPoints = 1024;

  /// Counts the step, and puts it on the curve.
  void addStep(const Metrics& metrics, double learningRate, std::optional<double> lossScale);
  /// Sets the report's `best`.
  void addValidation(Progress& report, double value, Monitor monitor);
  /// Whether the weights have been validated since the last step.
  bool isValidated() const {
    return !validations.empty() && validations.back().report.step == steps;
  }
  /// Null if there is none.
  const Validation* best() const { return untilBest == 0 ? nullptr : &validations[untilBest - 1]; }
  /// Counts from 1, and is 0 if there is none.
  int bestEpoch() const { return untilBest == 0 ? 0 : best()->report.epoch; }
  std::int64_t validationsSinceBest() const { return std::ssize(validations) - untilBest; }
};

}  // namespace abele::train
