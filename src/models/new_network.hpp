#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"

namespace abele::models {

/// Rounds of convolution and pooling, if it has channels, and then dense layers.
struct NetworkPlan {
  std::string inputName;
  /// Of one sample.
  Shape input;
  Shape channels;
  Shape hidden;
  std::int64_t outputs = 0;
  /// If there are any, the outputs are scaled and shifted to have these.
  std::vector<double> mean;
  std::vector<double> deviation;
  std::uint64_t seed = 0;
};

OnnxModel newNetwork(const NetworkPlan& plan);

}  // namespace abele::models
