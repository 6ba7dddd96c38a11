// What every kind of norm is made of.

#pragma once

#include "core/shape.hpp"
#include "poplar/Graph.hpp"

namespace abele::poplibs {

/// These keep the axes that they were taken over, with size 1. For a 16-bit float they are FLOAT.
struct Moments {
  poplar::Tensor mean;
  /// Biased.
  poplar::Tensor variance;
};

/// A large mean costs the variance no accuracy.
Moments moments(poplar::Graph& graph, const poplar::Tensor& x, const Axes& axes,
                poplar::program::Sequence& prog, const poplar::DebugContext& debugContext);

/// 1 / sqrt(variance + epsilon).
poplar::Tensor inverseDeviation(poplar::Graph& graph, const poplar::Tensor& variance,
                                double epsilon, poplar::program::Sequence& prog,
                                const poplar::DebugContext& debugContext);

/// (x - mean) * inverseDeviation, of x's type.
poplar::Tensor whiten(poplar::Graph& graph, const poplar::Tensor& x, const poplar::Tensor& mean,
                      const poplar::Tensor& inverseDeviation, poplar::program::Sequence& prog,
                      const poplar::DebugContext& debugContext);

}  // namespace abele::poplibs
