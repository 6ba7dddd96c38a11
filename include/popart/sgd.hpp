#pragma once

#include "popart/optimizer.hpp"

namespace popart {

enum class SGDAccumulatorAndMomentum {
  /// The velocity is stored with the next step's momentum and weight decay already applied.
  Combined,
  Separate,
};

/// Keys: defaultLearningRate (0.1), defaultWeightDecay (0), defaultMomentum (0), defaultDampening
/// (0), defaultVelocityScaling (1), lossScaling (1) and nesterov (0).
class SGD : public Optimizer {
 public:
  SGD() : SGD(OptimizerParameters()) {}
  explicit SGD(const OptimizerParameters& parameters, std::vector<ClipNormSettings> clipping = {},
               SGDAccumulatorAndMomentum layout = SGDAccumulatorAndMomentum::Combined,
               DataType accumType = DataType::UNDEFINED, DataType accl1Type = DataType::UNDEFINED);
  SGD(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue momentum,
      OptimizerValue dampening, OptimizerValue velocityScaling, OptimizerValue lossScaling,
      OptimizerValue nesterov = {}, std::vector<ClipNormSettings> clipping = {},
      SGDAccumulatorAndMomentum layout = SGDAccumulatorAndMomentum::Combined,
      DataType accumType = DataType::UNDEFINED, DataType accl1Type = DataType::UNDEFINED);

  std::unique_ptr<Optimizer> clone() const override { return std::make_unique<SGD>(*this); }
  void propose(abele::WeightUpdate& update) const override;
  void apply(abele::WeightUpdate& update) const override;

 private:
  std::vector<int> structure() const override;

  SGDAccumulatorAndMomentum layout_;
  DataType velocityType_;
};

/// SGD with no momentum, whose values are all const.
class ConstSGD : public SGD {
 public:
  ConstSGD(float learningRate, float weightDecay = 0, float lossScaling = 1,
           std::vector<ClipNormSettings> clipping = {})
      : SGD(learningRate, weightDecay, 0, 0, 1, lossScaling, 0, std::move(clipping)) {}
};

}  // namespace popart
