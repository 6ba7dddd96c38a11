// The built-in losses by name. The loss decides whether labels are classes or quantities.

#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace abele::data {

inline constexpr std::string_view crossEntropyName = "cross-entropy";
inline constexpr std::string_view binaryCrossEntropyName = "binary-cross-entropy";
inline constexpr std::string_view squaredErrorName = "mse";
inline constexpr std::string_view absoluteErrorName = "l1";
inline constexpr std::array builtInLossNames{crossEntropyName, binaryCrossEntropyName,
                                             squaredErrorName, absoluteErrorName};

inline bool isBuiltInLoss(std::string_view name) {
  return std::ranges::count(builtInLossNames, name) > 0;
}

}  // namespace abele::data
