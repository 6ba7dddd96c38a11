// A run's history, as a checkpoint holds it.

#pragma once

#include "train/passes/data_passes.hpp"
#include "train/run/history.hpp"
#include "train/run/records.hpp"

namespace abele::train {

void writeHistory(const RecordSink& write, const History& history);
/// Throws unless a run on this data could have had it. `validating` may be null.
History readHistory(const RecordReader& file, const RunOptions& options, const LossPass& training,
                    const DataPasses* validating);
double secondsInHistory(const RecordReader& file);

}  // namespace abele::train
