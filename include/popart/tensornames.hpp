// The prefixes of the tensors that Abele adds to a model. The name of a weight follows each.

#pragma once

#include <string>
#include <vector>

#include "popart/names.hpp"

namespace popart {

constexpr const char* reservedGradientPrefix() { return "Gradient___"; }
constexpr const char* reservedAccumPrefix() { return "Accum___"; }
constexpr const char* reservedAcclPrefix() { return "Accl___"; }
constexpr const char* reservedAccl1Prefix() { return "Accl1___"; }
constexpr const char* reservedAccl2Prefix() { return "Accl2___"; }
constexpr const char* reservedAccl3Prefix() { return "Accl3___"; }
constexpr const char* reservedStepPrefix() { return "Step___"; }
constexpr const char* reservedUpdatedVarPrefix() { return "UpdatedVar___"; }
constexpr const char* reservedStashedPrefix() { return "Stashed___"; }
constexpr const char* reservedRestoredPrefix() { return "Restored___"; }
constexpr const char* reservedRandomSeedPrefix() { return "RandomSeed___"; }
constexpr const char* reservedLossScalingPrefix() { return "lossScaling_"; }
constexpr const char* reservedLossScaleUpdateFactorId() { return "lossScaleUpdateFactor"; }
constexpr const char* reservedLossScaleUpdateCounterId() { return "lossScaleUpdateCounter"; }
constexpr const char* reservedFinalLossScaleId() { return "finalLossScale"; }
constexpr const char* reservedFiniteGradientsId() { return "gradientsAreFinite"; }
constexpr const char* reservedDefaultScaledLearningRate0Prefix() {
  return "scaledLearningRate0___default___";
}
constexpr const char* reservedSpecificScaledLearningRate0Prefix() {
  return "scaledLearningRate0___specific___";
}

/// What the names of a model's inputs and outputs may not contain.
std::vector<std::string> reservedPrefixes();
/// The prefixes of the optimizer state that a saved model holds.
std::vector<std::string> reservedOptimizerStatePrefixes();

inline TensorId getGradId(const TensorId& id) { return reservedGradientPrefix() + id; }

}  // namespace popart
