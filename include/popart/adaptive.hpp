#pragma once

#include "popart/optimizer.hpp"

namespace popart {

enum class AdaptiveMode { AdaGrad, RMSProp, CenteredRMSProp, AdaDelta };

/// Keys: defaultLearningRate, defaultWeightDecay, defaultAlpha, defaultMomentum, defaultEps and
/// lossScaling.
class Adaptive : public Optimizer {
 public:
  static OptimizerValue getUnsetLearningRate() { return 0.01F; }
  static OptimizerValue getUnsetWeightDecay() { return 0; }
  static OptimizerValue getUnsetAlpha() { return 0.99F; }
  static OptimizerValue getUnsetMomentum() { return 0; }
  static OptimizerValue getUnsetEps() { return 1e-6F; }
  static OptimizerValue getUnsetLossScaling() { return 1; }

  explicit Adaptive(const OptimizerParameters& parameters,
                    AdaptiveMode mode = AdaptiveMode::RMSProp,
                    WeightDecayMode decayMode = WeightDecayMode::Decay,
                    DataType accumType = DataType::UNDEFINED, DataType accl1Type = DataType::FLOAT,
                    DataType accl2Type = DataType::FLOAT, DataType accl3Type = DataType::FLOAT,
                    bool rmspropTFVariant = false, const DebugContext& debugContext = {});
  Adaptive(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue alpha,
           OptimizerValue momentum, OptimizerValue eps, OptimizerValue lossScaling,
           AdaptiveMode mode, WeightDecayMode decayMode, DataType accumType, DataType accl1Type,
           DataType accl2Type, DataType accl3Type, bool rmspropTFVariant = false,
           const DebugContext& debugContext = {});

  using Optimizer::insertSpecific;
  void insertSpecific(const TensorId& weight, OptimizerValue learningRate,
                      OptimizerValue weightDecay, OptimizerValue alpha, OptimizerValue momentum,
                      OptimizerValue eps);

  std::unique_ptr<Optimizer> clone() const override { return std::make_unique<Adaptive>(*this); }
  void propose(abele::WeightUpdate& update) const override;
  void apply(abele::WeightUpdate& update) const override;

 private:
  std::vector<int> structure() const override;

  AdaptiveMode mode_;
  WeightDecayMode decayMode_;
  DataType accl1Type_;
  DataType accl2Type_;
  DataType accl3Type_;
  bool likeTensorFlow_;
};

}  // namespace popart
