#pragma once

#include <cstddef>
#include <vector>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

// The results are views, and cannot be written. A negative amount cuts elements off.

namespace popops {

namespace padding {

/// Around a b c, EDGE gives a a | a b c | c c, and REFLECT gives c b | a b c | b a.
enum class Type { EDGE, REFLECT };

}  // namespace padding

/// The amounts are for the leading dimensions.
poplar::Tensor pad(poplar::Graph& graph, const poplar::Tensor& tensor,
                   const std::vector<std::ptrdiff_t>& lower,
                   const std::vector<std::ptrdiff_t>& upper, double value = 0);
poplar::Tensor pad(poplar::Graph& graph, const poplar::Tensor& tensor, std::ptrdiff_t lower,
                   std::ptrdiff_t upper, unsigned dimension, double value = 0);
poplar::Tensor pad(const poplar::Tensor& tensor, const std::vector<std::ptrdiff_t>& lower,
                   const std::vector<std::ptrdiff_t>& upper, padding::Type type);
poplar::Tensor pad(const poplar::Tensor& tensor, std::ptrdiff_t lower, std::ptrdiff_t upper,
                   unsigned dimension, padding::Type type);

}  // namespace popops
