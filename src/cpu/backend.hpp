#pragma once

#include "runtime/backend.hpp"

namespace abele::cpu {

/// Its executors bind each step to a kernel once, and again only if their arena has moved.
const runtime::Backend& backend();

}  // namespace abele::cpu
