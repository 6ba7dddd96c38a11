// PyTorch's optimizers, as PopART's.

#pragma once

#include <memory>

#include "abele/trainer.hpp"

namespace popart {
class Optimizer;
}

namespace abele::train {

/// Large enough for the first gradients not to vanish, and small enough for them not to overflow.
inline constexpr float firstLossScale = 1024;

/// One that is made with another learning rate can replace it in a step.
std::unique_ptr<popart::Optimizer> makeOptimizer(const TrainerOptions& options,
                                                 double learningRate);
/// For a step that only gives gradients.
std::unique_ptr<popart::Optimizer> noOptimizer();

}  // namespace abele::train
