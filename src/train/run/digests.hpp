// Checksums by which a checkpoint, or another rank, knows the model and the data.

#pragma once

#include <string>
#include <vector>

#include "abele/trainer.hpp"
#include "train/options/settings.hpp"
#include "train/passes/loss_pass.hpp"

namespace abele::train {

/// Of the nodes, and of the weights as they are now.
std::string digestOf(const Model& model);
/// Reads every label. Of more than 256 MB of inputs it reads that much, evenly spread, so that
/// resuming does not take as long as an epoch.
std::string digestOf(const LossPass& pass);

/// Adds the settings that come from reading the model and the data.
std::vector<Setting> withDigests(std::vector<Setting> settings, const std::string& modelDigest,
                                 const TrainerOptions& trainer, const LossPass& training,
                                 const LossPass* validation);

}  // namespace abele::train
