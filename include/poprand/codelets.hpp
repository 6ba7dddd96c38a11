#pragma once

#include "poplar/Graph.hpp"

namespace poprand {

/// Has no effect: the kernels are part of the library.
inline void addCodelets(poplar::Graph& /*graph*/) {}

}  // namespace poprand
