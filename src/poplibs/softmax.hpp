#pragma once

#include <cstdint>

#include "poplar/Graph.hpp"

// Softmax along any axis. The maximum is subtracted first, exp is evaluated once for each element,
// and a 16-bit float is rounded once.

namespace abele::poplibs {

/// `scale` multiplies the result before it is rounded.
poplar::Tensor softmax(poplar::Graph& graph, const poplar::Tensor& x, std::int64_t axis,
                       poplar::program::Sequence& prog, const poplar::DebugContext& debugContext,
                       double scale = 1);
poplar::Tensor logSoftmax(poplar::Graph& graph, const poplar::Tensor& x, std::int64_t axis,
                          poplar::program::Sequence& prog,
                          const poplar::DebugContext& debugContext);
/// The gradient of the input, given the output `y` and its gradient.
poplar::Tensor softmaxGradient(poplar::Graph& graph, const poplar::Tensor& y,
                               const poplar::Tensor& gradient, std::int64_t axis,
                               poplar::program::Sequence& prog,
                               const poplar::DebugContext& debugContext);

}  // namespace abele::poplibs
