#pragma once

#include <string>
#include <vector>

#include "train/passes/loss_pass.hpp"

namespace abele::train {

/// Cards with the matrix, and with the most frequent mistakes. A class with no name shows its
/// number. `data` is text that says what was measured.
std::string confusionCards(const Confusion& counts, const std::vector<std::string>& classNames,
                           const std::string& data);

}  // namespace abele::train
