#pragma once

#include <memory>

#include "popart/ir.hpp"
#include "popart/stepio.hpp"

namespace abele {

/// Feeds each input one micro-batch of made-up values, over and over, and drops the anchors.
/// An input that is not floating point gets zeros, which are valid as labels and as indices.
std::unique_ptr<popart::IStepIO> syntheticIO(const popart::Ir& ir);

}  // namespace abele
