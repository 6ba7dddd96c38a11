#pragma once

#include <cstddef>
#include <vector>

#include "poplar/Tensor.hpp"

// NumPy's rules. Each tensor is replaced by a view of itself.

namespace poputil {

/// Puts dimensions of 1 before those of the tensor of lower rank.
void expandToMatchRanks(poplar::Tensor& a, poplar::Tensor& b);

void broadcastToMatch(poplar::Tensor& a, const std::vector<std::size_t>& shape);
void broadcastToMatch(poplar::Tensor& a, poplar::Tensor& b);
void broadcastToMatch(poplar::Tensor& a, poplar::Tensor& b, poplar::Tensor& c);
bool canBroadcastToMatch(const poplar::Tensor& a, const poplar::Tensor& b);

}  // namespace poputil
