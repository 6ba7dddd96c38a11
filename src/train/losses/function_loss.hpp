#pragma once

#include <memory>

#include "train/losses/labels.hpp"
#include "train/losses/loss.hpp"
#include "train/steps/batching.hpp"

namespace abele::train {

/// A user's function as a loss. It is called here, and throws here if it does not suit the data.
std::unique_ptr<Loss> functionLoss(LossFunction function, const Network& network,
                                   const Batching& batching, const Dataset& data,
                                   const Samples& samples, InputNames names);

}  // namespace abele::train
