#pragma once

#include "poplar/Graph.hpp"

namespace poplin {

/// Has no effect: the kernels are part of the library.
inline void addCodelets(poplar::Graph& /*graph*/) {}

}  // namespace poplin
