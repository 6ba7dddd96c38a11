#pragma once

#include "popart/names.hpp"

namespace abele {

/// Refuses, by name, the session options that contradict each other or that Abele does not have.
void checkOptions(const popart::Ir& ir);

}  // namespace abele
