#pragma once

#include <cstdint>

#include "train/steps/network.hpp"

namespace abele::train {

/// Where the samples lie in an output. Its elements are [runs, samples, width]: one run if the
/// samples come first, and one for each step of a time-major sequence.
struct OutputLayout {
  /// For a batch of one.
  TensorType single;
  /// The one that grows with the samples.
  std::int64_t axis = 0;
  std::int64_t runs = 1;

  Shape shapeFor(std::int64_t samples) const;
  /// Copies the first `count` of a batch's samples to their places among all, from `first` on.
  void place(const Array& batch, std::int64_t count, const Array& all, std::int64_t first) const;
  /// A copy of one sample of a batch, as a batch of one.
  Array sampleAt(const Array& batch, std::int64_t place) const;

  // A loss sees its output and its labels with the samples first.

  TensorType sampleType() const;
  Value samplesFirst(Value output) const;
  /// Labels lie as the output does, unless their shape shows that the samples come first.
  Array samplesFirst(const Array& labels, std::int64_t samples) const;
};

}  // namespace abele::train
