// What each class counts for in a cross-entropy.

#pragma once

#include <functional>
#include <vector>

#include "train/losses/comparison.hpp"

namespace abele::train {

/// How often each class occurs in each column, of which there are several only for yes-or-no
/// labels. A soft label counts in parts.
using ClassCounter = std::function<std::vector<double>()>;

/// A weight for each class of each column, the classes last. Empty if the options give none.
std::vector<double> classWeightsFor(const Comparison& comparison, const TrainerOptions& options,
                                    std::int64_t columns, std::int64_t classes,
                                    const ClassCounter& count);

}  // namespace abele::train
