#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "popart/op.hpp"

namespace popart {

struct SessionOptions {
  /// In inference, initializers become constants, which can be folded but not written.
  bool constantWeights = true;

  /// One update for each `accumulationFactor` micro-batches.
  bool enableGradientAccumulation = false;
  std::int64_t accumulationFactor = 1;
  /// Whether the gradients of micro-batches and replicas are summed or averaged.
  ReductionType accumulationAndReplicationReductionType = ReductionType::Sum;

  /// Abele's own. With FLOAT16 or BFLOAT16, a FLOAT model's convolutions and matrix products, and
  /// the activations between them, are in that type. Weights, inputs and anchors stay FLOAT.
  DataType mixedPrecision = DataType::FLOAT;

  /// Passed to poplar::Engine. "abele.threads" sets the number of threads.
  std::map<std::string, std::string> engineOptions;

  std::int64_t getAccumulationFactor() const {
    return enableGradientAccumulation ? accumulationFactor : 1;
  }
};

}  // namespace popart
