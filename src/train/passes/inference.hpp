// Running a network over a data set, for its outputs.

#pragma once

#include <cstdint>
#include <optional>

#include "train/passes/padding.hpp"

namespace abele::train {

/// The network's outputs for all samples. One that follows the lengths of ragged samples is a list.
RaggedArrays predict(Steps& steps, const Network& network, const Dataset& data,
                     std::optional<std::int64_t> batchSize, PaddingJudge& judge);
/// Of its first batch. The steps must be timed.
Profile profilePrediction(Steps& steps, const Network& network, const Dataset& data,
                          std::optional<std::int64_t> batchSize);

}  // namespace abele::train
