// Fitting a run into a budget of memory.
//
// Nothing here measures the process or the machine. The choice follows from the model, the data's
// shapes and the options alone, so that a resumed run makes it again.

#pragma once

#include <cstdint>
#include <optional>

#include "abele/trainer.hpp"
#include "train/passes.hpp"
#include "train/weights.hpp"

namespace abele::train {

/// All that takes memory in a run.
struct Workload {
  /// The caller may hold on to it, with a head that has been replaced.
  const OnnxModel& givenModel;
  const ChosenWeights& weights;
  Sessions& sessions;
  LossPass& training;
  LossPass* validation;
  const Dataset& data;
  const std::optional<Dataset>& validationData;
  bool keepsBest;
};

/// What the budget may change, from where the sessions' options stand.
struct Freedom {
  bool accumulate;
  bool recompute;
};

struct Fit {
  MemoryPlan plan;
  /// What timing a step on a copy of the weights would add to the peak.
  std::int64_t profileBytes = 0;
};

/// Finds the fastest way to run within the budget of the sessions' options, and sets them and the
/// passes to it. If there is none, throws an error with the smallest budget that would do.
Fit fitToBudget(const Workload& workload, Freedom freedom);

}  // namespace abele::train
