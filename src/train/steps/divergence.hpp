// Finding out where a NaN came from.

#pragma once

#include <string>

#include "data/samples.hpp"
#include "train/steps/finiteness.hpp"
#include "train/steps/steps.hpp"

namespace abele::train {

struct Culprit {
  /// Such as "node 'log' (Log) made the first NaN". Empty if all was finite.
  std::string clause;
  bool isWeight = false;
};

/// Runs a step that has a loss, and looks at what each node makes. It stops at the loss unless it
/// is to go `backward` too, which may change the weights.
Culprit findCulprit(Steps& steps, StepRequest request, const data::Batch& batch,
                    const Arrays& inputs, bool backward);

}  // namespace abele::train
