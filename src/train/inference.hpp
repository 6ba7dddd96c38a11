// Running a network over a data set, for its outputs.

#pragma once

#include <cstdint>
#include <optional>

#include "train/sessions.hpp"

namespace abele::train {

/// The network's outputs for all samples.
Arrays predict(Sessions& sessions, Network& network, const Dataset& data,
               std::optional<std::int64_t> batchSize);
/// Of its first batch. The sessions must be timed.
Profile profilePrediction(Sessions& sessions, Network& network, const Dataset& data,
                          std::optional<std::int64_t> batchSize);

}  // namespace abele::train
