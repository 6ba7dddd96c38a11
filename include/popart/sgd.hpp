#pragma once

#include "popart/optimizer.hpp"

namespace popart {

enum class SGDAccumulatorAndMomentum {
  /// The velocity is stored with the next step's momentum and weight decay already applied.
  Combined,
  Separate,
};

/// Keys: defaultLearningRate, defaultWeightDecay, defaultMomentum, defaultDampening,
/// defaultVelocityScaling, lossScaling and nesterov.
class SGD : public Optimizer {
 public:
  static OptimizerValue getUnsetLearningRate() { return 0.1F; }
  static OptimizerValue getUnsetWeightDecay() { return 0; }
  static OptimizerValue getUnsetMomentum() { return 0; }
  static OptimizerValue getUnsetDampening() { return 0; }
  static OptimizerValue getUnsetVelocityScaling() { return 1; }
  static OptimizerValue getUnsetLossScaling() { return 1; }
  static OptimizerValue getUnsetNesterov() { return 0; }

  SGD() : SGD(OptimizerParameters()) {}
  explicit SGD(const OptimizerParameters& parameters, std::vector<ClipNormSettings> clipping = {},
               SGDAccumulatorAndMomentum layout = SGDAccumulatorAndMomentum::Combined,
               DataType accumType = DataType::UNDEFINED, DataType accl1Type = DataType::UNDEFINED,
               const DebugContext& debugContext = {});
  SGD(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue momentum,
      OptimizerValue dampening, OptimizerValue velocityScaling, OptimizerValue lossScaling,
      OptimizerValue nesterov, std::vector<ClipNormSettings> clipping = {},
      SGDAccumulatorAndMomentum layout = SGDAccumulatorAndMomentum::Combined,
      DataType accumType = DataType::UNDEFINED, DataType accl1Type = DataType::UNDEFINED,
      const DebugContext& debugContext = {});
  SGD(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue momentum,
      OptimizerValue dampening, OptimizerValue velocityScaling, OptimizerValue lossScaling,
      std::vector<ClipNormSettings> clipping = {},
      SGDAccumulatorAndMomentum layout = SGDAccumulatorAndMomentum::Combined,
      DataType accumType = DataType::UNDEFINED, DataType accl1Type = DataType::UNDEFINED,
      const DebugContext& debugContext = {})
      : SGD(learningRate, weightDecay, momentum, dampening, velocityScaling, lossScaling,
            getUnsetNesterov(), std::move(clipping), layout, accumType, accl1Type, debugContext) {}

  using Optimizer::insertSpecific;
  void insertSpecific(const TensorId& weight, OptimizerValue learningRate,
                      OptimizerValue weightDecay, OptimizerValue momentum, OptimizerValue dampening,
                      OptimizerValue velocityScaling, OptimizerValue nesterov = getUnsetNesterov());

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
      : SGD(learningRate, weightDecay, 0, 0, 1, lossScaling, std::move(clipping)) {}
};

}  // namespace popart
