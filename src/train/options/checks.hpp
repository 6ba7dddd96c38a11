#pragma once

#include <string>

#include "abele/trainer.hpp"

namespace abele::train {

/// The loss that the options name, or else the default for this model.
std::string chosenLoss(const OnnxModel& model, const TrainerOptions& options);

/// The options with their loss, and a pipeline's micro-batches. Throws for a value out of range.
TrainerOptions settled(TrainerOptions options, const OnnxModel& model);

}  // namespace abele::train
