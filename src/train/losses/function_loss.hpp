#pragma once

#include <memory>

#include "train/losses/labels.hpp"
#include "train/losses/loss.hpp"
#include "train/steps/lengths.hpp"

namespace abele::train {

/// A user's function as a loss. It is called here, and throws here if it does not suit the data.
///
/// Of ragged samples, a function that reads a mask gets padded batches. One that is a mean over the
/// positions gets those that count. Any other has a paddingFault.
std::unique_ptr<Loss> functionLoss(const LossFunction& function, const Network& network,
                                   const Batching& batching, const Lengths& lengths,
                                   const Dataset& data, const Samples& samples, InputNames names);

}  // namespace abele::train
