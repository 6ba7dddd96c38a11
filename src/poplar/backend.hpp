#pragma once

#include "runtime/backend.hpp"

namespace abele {

/// The one that graphs are compiled for and run on.
const runtime::Backend& currentBackend();

}  // namespace abele
