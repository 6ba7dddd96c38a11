// Pooling as plain loops, on [batch, channels, field...].

#pragma once

#include <cstddef>
#include <poplibs_support/MultiArray.hpp>
#include <popnn/PoolingDef.hpp>
#include <vector>

namespace poplibs_test::pooling {

/// Padding takes no part, and a window that holds nothing else gives 0.
void pooling(popnn::PoolingType type, const std::vector<unsigned>& stride,
             const std::vector<std::size_t>& kernel, const std::vector<int>& paddingLower,
             const std::vector<int>& paddingUpper, const poplibs_support::MultiArray<double>& input,
             poplibs_support::MultiArray<double>& output);

/// Every element that equals a window's maximum gets its gradient, or with `scaled` a share of it.
void poolingBackward(popnn::PoolingType type, bool scaled, const std::vector<unsigned>& stride,
                     const std::vector<std::size_t>& kernel, const std::vector<int>& paddingLower,
                     const std::vector<int>& paddingUpper,
                     const poplibs_support::MultiArray<double>& input,
                     const poplibs_support::MultiArray<double>& output,
                     const poplibs_support::MultiArray<double>& outputGradient,
                     poplibs_support::MultiArray<double>& inputGradient);

}  // namespace poplibs_test::pooling
