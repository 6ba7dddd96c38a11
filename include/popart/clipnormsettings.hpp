#pragma once

#include <utility>
#include <vector>

#include "popart/names.hpp"

namespace popart {

/// A group of weights whose gradients are scaled down together, to a joint L2 norm of maxNorm.
class ClipNormSettings {
 public:
  enum class Mode { ClipSpecifiedWeights, ClipAllWeights };

  ClipNormSettings(std::vector<TensorId> weightIds, float maxNorm)
      : weightIds_(std::move(weightIds)), maxNorm_(maxNorm) {}

  static ClipNormSettings clipWeights(std::vector<TensorId> weightIds, float maxNorm) {
    return {std::move(weightIds), maxNorm};
  }
  /// This must then be the only group.
  static ClipNormSettings clipAllWeights(float maxNorm) {
    ClipNormSettings all({}, maxNorm);
    all.mode_ = Mode::ClipAllWeights;
    return all;
  }

  const std::vector<TensorId>& getWeightIds() const { return weightIds_; }
  float getMaxNorm() const { return maxNorm_; }
  Mode getMode() const { return mode_; }

  bool operator==(const ClipNormSettings& other) const {
    return mode_ == other.mode_ && weightIds_ == other.weightIds_ && maxNorm_ == other.maxNorm_;
  }
  bool operator!=(const ClipNormSettings& other) const { return !(*this == other); }

 private:
  std::vector<TensorId> weightIds_;
  float maxNorm_;
  Mode mode_ = Mode::ClipSpecifiedWeights;
};

}  // namespace popart
