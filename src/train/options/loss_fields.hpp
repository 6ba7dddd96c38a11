// The options of losses that are given as lists.

#pragma once

#include "train/options/table.hpp"

namespace abele::train {

ParsedField lossField(TrainerOptions& options);
/// Takes "balanced", or numbers.
ParsedField classWeightsField(TrainerOptions& options);

}  // namespace abele::train
