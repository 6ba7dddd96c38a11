#pragma once

#include <string>

#include "abele/trainer.hpp"

namespace abele::cli {

/// A line with the means, and a table of the classes or quantities. Empty if there are none.
std::string describeFigures(const Figures& figures);
/// One line of JSON.
std::string toJson(const Metrics& metrics);

}  // namespace abele::cli
