#pragma once

#include "poplar/Graph.hpp"

namespace popops {

/// Has no effect: the library's kernels are built in.
inline void addCodelets(poplar::Graph&) {}

}  // namespace popops
