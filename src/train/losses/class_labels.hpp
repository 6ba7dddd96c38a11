#pragma once

#include <cstdint>
#include <optional>

#include "train/losses/comparison.hpp"

namespace abele::train {

/// The labels of a cross-entropy.
struct ClassLabels {
  /// Throws if their shape does not fit the output, or if rows of it are no distributions.
  /// One-hot labels count as soft if it `keepsRows`, and else become their classes.
  ClassLabels(const Comparison& comparison, std::optional<int> classAxis, bool keepsRows);

  std::int64_t classCount() const { return scoreShape[1]; }

  /// Of one sample, with the classes on axis 1.
  Shape scoreShape;
  /// For soft labels, the likeliest.
  data::Feed classes;
  /// Only for soft labels.
  std::optional<data::Feed> probabilities;
};

}  // namespace abele::train
