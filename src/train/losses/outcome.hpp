#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace abele::train {

/// What the model made of one label that counts.
struct Outcome {
  /// Two classes, or two quantities. A soft label stands for its likeliest class.
  double label;
  double predicted;
  /// Of two classes, the logarithm of the odds of class 1. Otherwise 0.
  double score = 0;
  /// Which of a sample's yes-or-no labels it is, or a quantity's place along the last axis.
  std::int32_t column = 0;
};

/// AUC keeps the score of each outcome of two classes, up to this many.
inline constexpr std::int64_t mostScores = 1 << 24;
constexpr std::int64_t bytesOfScores(std::int64_t outcomes) {
  return 9 * std::min(outcomes, mostScores);
}

/// Gets them one by one, in the order of the samples.
using OutcomeSink = std::function<void(const Outcome&)>;

}  // namespace abele::train
