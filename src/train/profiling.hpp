#pragma once

#include "abele/profile.hpp"
#include "train/sessions.hpp"

namespace abele::train {

/// Runs a timed step again and again, for about a second. The first run, which touches the memory
/// for the first time, does not count.
Profile profileOf(const Step& step, const Arrays& inputs);

}  // namespace abele::train
