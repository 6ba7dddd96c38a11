#pragma once

#include <string>

#include "abele/trainer.hpp"
#include "train/figures/tally.hpp"

namespace abele::train {

/// Such as "macro F1" or "recall of 'cat'".
std::string monitoredTitle(const RunOptions& options);
/// Throws unless outcomes of this form have the figure that the options monitor.
void requireMonitorable(const RunOptions& options, const OutcomeForm& form,
                        const std::string& loss);
/// Throws if the data has left it undefined.
double monitoredFigure(const RunOptions& options, const Metrics& metrics);

}  // namespace abele::train
