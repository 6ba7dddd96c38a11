#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "cpu/conv/patches.hpp"

namespace abele::cpu {

/// The sizes of a convolution, named as in its forward pass.
struct ConvGeometry {
  std::int64_t batch = 1;
  /// One per spatial axis, and at least one.
  std::vector<Sweep> sweeps;
  /// Channels, of all groups together.
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  std::int64_t groups = 1;
  /// The whole convolution has this many such batches.
  std::int64_t parts = 1;
  /// Whether the packed weights are to be kept.
  bool keepsWeights = false;

  bool isDepthwise() const { return groups > 1 && inputs == groups && outputs == groups; }

  /// One field of each sweep, such as `&Sweep::taps`.
  Shape shapeOf(std::int64_t Sweep::* size) const {
    Shape shape;
    for (const Sweep& sweep : sweeps) shape.push_back(sweep.*size);
    return shape;
  }

  /// Few enough that their inputs and outputs stay in cache, and enough to pay for a pass over the
  /// weights.
  std::int64_t windowsPerChunk() const {
    return std::clamp<std::int64_t>(32 * 1024 / (inputs + outputs), 192, 1024);
  }
};

}  // namespace abele::cpu
