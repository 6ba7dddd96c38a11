#pragma once

#include "popart/optimizer.hpp"

namespace popart {

enum class AdamMode { Adam, AdamNoBias, AdaMax, Lamb, LambNoBias };

/// Keys: defaultLearningRate (0.1), defaultWeightDecay (0), defaultBeta1 (0.9), defaultBeta2
/// (0.999), defaultEps (1e-6), defaultMaxWeightNorm (10) and lossScaling (1).
class Adam : public Optimizer {
 public:
  /// `scaledOptimizerState` is refused: keep the moments in FLOAT instead.
  explicit Adam(const OptimizerParameters& parameters, AdamMode mode = AdamMode::Adam,
                WeightDecayMode decayMode = WeightDecayMode::Decay,
                DataType accumType = DataType::UNDEFINED, DataType accl1Type = DataType::FLOAT,
                DataType accl2Type = DataType::FLOAT, std::vector<ClipNormSettings> clipping = {},
                bool scaledOptimizerState = false);
  Adam(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue beta1,
       OptimizerValue beta2, OptimizerValue eps, OptimizerValue lossScaling,
       OptimizerValue maxWeightNorm, AdamMode mode, WeightDecayMode decayMode, DataType accumType,
       DataType accl1Type, DataType accl2Type, std::vector<ClipNormSettings> clipping = {},
       bool scaledOptimizerState = false);

  std::unique_ptr<Optimizer> clone() const override { return std::make_unique<Adam>(*this); }
  void propose(abele::WeightUpdate& update) const override;
  void apply(abele::WeightUpdate& update) const override;

 private:
  std::vector<int> structure() const override;

  AdamMode mode_;
  WeightDecayMode decayMode_;
  DataType firstMomentType_;
  DataType secondMomentType_;
};

}  // namespace popart
