// From the options to a network, and to the loss over its outputs.

#pragma once

#include <memory>

#include "data/loss_names.hpp"
#include "train/losses/label_scope.hpp"
#include "train/losses/loss.hpp"
#include "train/steps/lengths.hpp"

namespace abele::train {

/// Whether the loss is a scalar that the model computes.
bool hasOwnLoss(const TrainerOptions& options);

/// The network whose outputs the loss is taken from. Throws if the model has no such output, or if
/// an option does not suit the loss.
Network networkForLoss(const Model& model, const TrainerOptions& options, Mode mode);

/// Throws if the labels do not fit the network's outputs.
std::unique_ptr<Loss> makeLoss(const Network& network, const Batching& batching,
                               const Lengths& lengths, const Dataset& data, const Samples& samples,
                               const TrainerOptions& options, LabelScope scope);

}  // namespace abele::train
