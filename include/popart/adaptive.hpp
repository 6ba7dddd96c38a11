#pragma once

#include "popart/optimizer.hpp"

namespace popart {

enum class AdaptiveMode { AdaGrad, RMSProp, CenteredRMSProp, AdaDelta };

/// Keys: defaultLearningRate (0.01), defaultWeightDecay (0), defaultAlpha (0.99), defaultMomentum
/// (0), defaultEps (1e-6) and lossScaling (1).
class Adaptive : public Optimizer {
 public:
  explicit Adaptive(const OptimizerParameters& parameters,
                    AdaptiveMode mode = AdaptiveMode::RMSProp,
                    WeightDecayMode decayMode = WeightDecayMode::Decay,
                    DataType accumType = DataType::UNDEFINED, DataType accl1Type = DataType::FLOAT,
                    DataType accl2Type = DataType::FLOAT, DataType accl3Type = DataType::FLOAT,
                    bool rmspropTFVariant = false);
  Adaptive(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue alpha,
           OptimizerValue momentum, OptimizerValue eps, OptimizerValue lossScaling,
           AdaptiveMode mode, WeightDecayMode decayMode, DataType accumType, DataType accl1Type,
           DataType accl2Type, DataType accl3Type, bool rmspropTFVariant = false);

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
