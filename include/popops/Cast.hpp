#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

// A float goes to an integer by truncating, and saturates, with NaN giving 0. Integers wrap.

namespace popops {

/// Always a new tensor, even of the same type.
poplar::Tensor cast(poplar::Graph& graph, const poplar::Tensor& source, const poplar::Type& type,
                    poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {});

/// In row-major order: only the sizes must be equal.
void castWithOutput(poplar::Graph& graph, const poplar::Tensor& source,
                    const poplar::Tensor& destination, poplar::program::Sequence& prog,
                    const poplar::DebugContext& debugContext = {});
poplar::program::Program cast(poplar::Graph& graph, const poplar::Tensor& source,
                              const poplar::Tensor& destination,
                              const poplar::DebugContext& debugContext = {});

}  // namespace popops
