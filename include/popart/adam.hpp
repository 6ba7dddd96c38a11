#pragma once

#include "popart/optimizer.hpp"

namespace popart {

enum class AdamMode { Adam, AdamNoBias, AdaMax, Lamb, LambNoBias };

/// Keys: defaultLearningRate, defaultWeightDecay, defaultBeta1, defaultBeta2, defaultEps,
/// defaultMaxWeightNorm and lossScaling.
class Adam : public Optimizer {
 public:
  static OptimizerValue getUnsetLearningRate() { return 0.1F; }
  static OptimizerValue getUnsetWeightDecay() { return 0; }
  static OptimizerValue getUnsetBeta1() { return 0.9F; }
  static OptimizerValue getUnsetBeta2() { return 0.999F; }
  static OptimizerValue getUnsetEps() { return 1e-6F; }
  static OptimizerValue getUnsetMaxWeightNorm() { return 10; }
  static OptimizerValue getUnsetLossScaling() { return 1; }

  /// With `scaledOptimizerState` the moments keep the loss scale, and its square, which suits
  /// FLOAT16 state.
  explicit Adam(const OptimizerParameters& parameters, AdamMode mode = AdamMode::Adam,
                WeightDecayMode decayMode = WeightDecayMode::Decay,
                DataType accumType = DataType::UNDEFINED, DataType accl1Type = DataType::FLOAT,
                DataType accl2Type = DataType::FLOAT, std::vector<ClipNormSettings> clipping = {},
                bool scaledOptimizerState = false, const DebugContext& debugContext = {});
  Adam(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue beta1,
       OptimizerValue beta2, OptimizerValue eps, OptimizerValue lossScaling,
       OptimizerValue maxWeightNorm, AdamMode mode, WeightDecayMode decayMode, DataType accumType,
       DataType accl1Type, DataType accl2Type, std::vector<ClipNormSettings> clipping = {},
       bool scaledOptimizerState = false, const DebugContext& debugContext = {});
  Adam(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue beta1,
       OptimizerValue beta2, OptimizerValue eps, OptimizerValue lossScaling, AdamMode mode,
       WeightDecayMode decayMode, DataType accumType, DataType accl1Type, DataType accl2Type,
       std::vector<ClipNormSettings> clipping = {}, bool scaledOptimizerState = false,
       const DebugContext& debugContext = {})
      : Adam(learningRate, weightDecay, beta1, beta2, eps, lossScaling, getUnsetMaxWeightNorm(),
             mode, decayMode, accumType, accl1Type, accl2Type, std::move(clipping),
             scaledOptimizerState, debugContext) {}
  Adam(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue beta1,
       OptimizerValue beta2, OptimizerValue eps, OptimizerValue lossScaling,
       OptimizerValue maxWeightNorm, AdamMode mode, DataType accumType, DataType accl1Type,
       DataType accl2Type, std::vector<ClipNormSettings> clipping = {},
       bool scaledOptimizerState = false, const DebugContext& debugContext = {})
      : Adam(learningRate, weightDecay, beta1, beta2, eps, lossScaling, maxWeightNorm, mode,
             WeightDecayMode::Decay, accumType, accl1Type, accl2Type, std::move(clipping),
             scaledOptimizerState, debugContext) {}
  Adam(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue beta1,
       OptimizerValue beta2, OptimizerValue eps, OptimizerValue lossScaling, AdamMode mode,
       DataType accumType, DataType accl1Type, DataType accl2Type,
       std::vector<ClipNormSettings> clipping = {}, bool scaledOptimizerState = false,
       const DebugContext& debugContext = {})
      : Adam(learningRate, weightDecay, beta1, beta2, eps, lossScaling, getUnsetMaxWeightNorm(),
             mode, WeightDecayMode::Decay, accumType, accl1Type, accl2Type, std::move(clipping),
             scaledOptimizerState, debugContext) {}

  using Optimizer::insertSpecific;
  void insertSpecific(const TensorId& weight, OptimizerValue learningRate,
                      OptimizerValue weightDecay, OptimizerValue beta1, OptimizerValue beta2,
                      OptimizerValue eps, OptimizerValue maxWeightNorm);

  bool useScaledOptimizerState() const { return scaledState_; }

  std::unique_ptr<Optimizer> clone() const override { return std::make_unique<Adam>(*this); }
  void propose(abele::WeightUpdate& update) const override;
  void apply(abele::WeightUpdate& update) const override;

 private:
  std::vector<int> structure() const override;

  AdamMode mode_;
  WeightDecayMode decayMode_;
  DataType firstMomentType_;
  DataType secondMomentType_;
  bool scaledState_;
};

}  // namespace popart
