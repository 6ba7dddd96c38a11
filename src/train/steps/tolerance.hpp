#pragma once

#include <string>

#include "train/steps/finiteness.hpp"
#include "train/steps/network.hpp"

namespace abele::train {

/// The worst value that the input may be meant to hold, as an additive mask holds infinities. One
/// that is worse is sure to spoil the network's output or, if it `trains`, a weight's gradient.
Finiteness toleranceOf(const Network& network, const std::string& input, bool trains);

}  // namespace abele::train
