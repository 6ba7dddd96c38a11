#pragma once

#include "popart/names.hpp"

namespace abele {

/// Refuses, by name, the session options that contradict each other or the kind of session.
void checkOptions(const popart::Ir& ir);

}  // namespace abele
