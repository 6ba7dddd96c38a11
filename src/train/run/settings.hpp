#pragma once

#include <string>
#include <vector>

#include "abele/trainer.hpp"
#include "train/options/settings.hpp"
#include "train/passes.hpp"

namespace abele::train {

std::string digestOf(const OnnxModel& model);
/// Reads every label. Of more than 256 MB of inputs it reads that much, evenly spread, so that
/// resuming does not take as long as an epoch.
std::string digestOf(const LossPass& pass);

/// Adds the settings that come from reading the model and the data.
std::vector<Setting> withDigests(std::vector<Setting> settings, const OnnxModel& model,
                                 const TrainerOptions& trainer, const LossPass& training,
                                 const LossPass* validation);

}  // namespace abele::train
