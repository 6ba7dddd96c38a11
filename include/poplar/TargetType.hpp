#pragma once

#include <string>

namespace poplar {

/// All three run on the CPU, in the same way.
enum class TargetType { IPU, IPU_MODEL, CPU };

std::string toString(TargetType type);

}  // namespace poplar
