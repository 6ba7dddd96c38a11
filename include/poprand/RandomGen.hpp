#pragma once

#include <cstdint>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

// A seed is two UNSIGNED_INTs. A result has the shape of `reference`, and each element depends only
// on the seed, the modifier and its row-major position. With a null seed, numbers come from the
// graph's own generator, which moves on each time and differs between replicas.

namespace poprand {

/// From `lowest` to `highest`, both included. The type may be an integer of up to 32 bits.
poplar::Tensor uniform(poplar::Graph& graph, const poplar::Tensor* seed, std::uint32_t modifier,
                       const poplar::Tensor& reference, const poplar::Type& type, double lowest,
                       double highest, poplar::program::Sequence& prog,
                       const poplar::DebugContext& debugContext = {});
poplar::Tensor normal(poplar::Graph& graph, const poplar::Tensor* seed, std::uint32_t modifier,
                      const poplar::Tensor& reference, const poplar::Type& type, double mean,
                      double deviation, poplar::program::Sequence& prog,
                      const poplar::DebugContext& debugContext = {});
/// Within `alpha` deviations of the mean.
poplar::Tensor truncatedNormal(poplar::Graph& graph, const poplar::Tensor* seed,
                               std::uint32_t modifier, const poplar::Tensor& reference,
                               const poplar::Type& type, double mean, double deviation,
                               double alpha, poplar::program::Sequence& prog,
                               const poplar::DebugContext& debugContext = {});
/// 1 with this probability, and otherwise 0.
poplar::Tensor bernoulli(poplar::Graph& graph, const poplar::Tensor* seed, std::uint32_t modifier,
                         const poplar::Tensor& reference, const poplar::Type& type,
                         double probability, poplar::program::Sequence& prog,
                         const poplar::DebugContext& debugContext = {});
/// Each element times `scale` if it is kept, and otherwise 0.
poplar::Tensor dropout(poplar::Graph& graph, const poplar::Tensor* seed, std::uint32_t modifier,
                       const poplar::Tensor& input, const poplar::Tensor& reference,
                       double keepProbability, double scale, poplar::program::Sequence& prog,
                       const poplar::DebugContext& debugContext = {});

/// Seeds the graph's own generator, and stochastic rounding.
void setSeed(poplar::Graph& graph, const poplar::Tensor& seed, std::uint32_t modifier,
             poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {});

}  // namespace poprand
