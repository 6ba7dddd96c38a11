// Which axis of each input holds the samples.

#pragma once

#include <cstdint>
#include <optional>

#include "abele/trainer.hpp"
#include "data/samples.hpp"
#include "train/steps/network.hpp"

namespace abele::train {

/// The data as samples for the network's inputs. The options and the axes' names are heeded first.
/// Then the first axis holds the samples, unless the graph mixes its entries and keeps those of
/// another apart. Data whose rows refer to each other, as a graph's do, is one sample.
///
/// `hasOwnLoss` says that the network may compare the samples of different inputs.
data::Samples samplesFor(const Network& network, const Dataset& data, const TrainerOptions& options,
                         bool hasOwnLoss = false);

}  // namespace abele::train
