// Fitting a run into a budget of memory.
//
// Nothing here measures the process or the machine. The choice follows from the model, the data's
// shapes and the options alone, so that a resumed run makes it again.

#pragma once

#include <cstdint>
#include <optional>

#include "abele/trainer.hpp"
#include "train/passes/loss_pass.hpp"

namespace abele::train {

/// All that takes memory in a run.
struct Workload {
  const Model& model;
  /// What the model took as it was loaded, with any head that has been replaced since.
  std::int64_t givenBytes;
  Steps& steps;
  LossPass& training;
  LossPass* validation;
  const Dataset& data;
  /// Null unless it is given whole.
  const Dataset* validationData;
  bool keepsBest;
};

/// What the budget may change, from where the steps' options stand.
struct Freedom {
  bool accumulate;
  bool recompute;
};

/// Of its tensors, and of the fields that Abele does not read.
std::int64_t bytesOf(const OnnxModel& model);

struct Fit {
  MemoryPlan plan;
  /// What timing a step on a copy of the weights would add to the peak.
  std::int64_t profileBytes = 0;
};

/// Finds the fastest way to run within the budget of the steps' options, and sets them and the
/// passes to it. If there is none, throws an error with the smallest budget that would do.
Fit fitToBudget(const Workload& workload, Freedom freedom);

}  // namespace abele::train
