#include "popart/adam.hpp"

#include "graph/optimizers/weight_update.hpp"
#include "popart/tensornames.hpp"

namespace popart {

using abele::Term;
using abele::Value;
using abele::WeightUpdate;

namespace {

/// Lamb's factor on the learning rate.
Value trustRatio(Value weight, Value step, Value maxWeightNorm) {
  const Value weightNorm = minimum(sqrt(sumAll(weight * weight)), maxWeightNorm);
  const Value stepNorm = sqrt(sumAll(step * step));
  return where(equal(minimum(weightNorm, stepNorm), 0), 1, weightNorm / stepNorm);
}

}  // namespace

Adam::Adam(const OptimizerParameters& parameters, AdamMode mode, WeightDecayMode decayMode,
           DataType accumType, DataType accl1Type, DataType accl2Type,
           std::vector<ClipNormSettings> clipping, bool scaledOptimizerState,
           const DebugContext& /*debugContext*/)
    : Optimizer("Adam",
                {{"learningRate", getUnsetLearningRate()},
                 {"weightDecay", getUnsetWeightDecay()},
                 {"beta1", getUnsetBeta1()},
                 {"beta2", getUnsetBeta2()},
                 {"eps", getUnsetEps()},
                 {"maxWeightNorm", getUnsetMaxWeightNorm()},
                 {"lossScaling", getUnsetLossScaling()}},
                parameters, std::move(clipping), accumType),
      mode_(mode),
      decayMode_(decayMode),
      firstMomentType_(accl1Type),
      secondMomentType_(accl2Type),
      scaledState_(scaledOptimizerState) {}

Adam::Adam(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue beta1,
           OptimizerValue beta2, OptimizerValue eps, OptimizerValue lossScaling,
           OptimizerValue maxWeightNorm, AdamMode mode, WeightDecayMode decayMode,
           DataType accumType, DataType accl1Type, DataType accl2Type,
           std::vector<ClipNormSettings> clipping, bool scaledOptimizerState,
           const DebugContext& /*debugContext*/)
    : Adam(named({{"learningRate", learningRate},
                  {"weightDecay", weightDecay},
                  {"beta1", beta1},
                  {"beta2", beta2},
                  {"eps", eps},
                  {"lossScaling", lossScaling},
                  {"maxWeightNorm", maxWeightNorm}}),
           mode, decayMode, accumType, accl1Type, accl2Type, std::move(clipping),
           scaledOptimizerState) {}

void Adam::insertSpecific(const TensorId& weight, OptimizerValue learningRate,
                          OptimizerValue weightDecay, OptimizerValue beta1, OptimizerValue beta2,
                          OptimizerValue eps, OptimizerValue maxWeightNorm) {
  insertValues(weight, {{"learningRate", learningRate},
                        {"weightDecay", weightDecay},
                        {"beta1", beta1},
                        {"beta2", beta2},
                        {"eps", eps},
                        {"maxWeightNorm", maxWeightNorm}});
}

std::vector<int> Adam::structure() const {
  return {static_cast<int>(mode_), static_cast<int>(decayMode_), static_cast<int>(firstMomentType_),
          static_cast<int>(secondMomentType_), static_cast<int>(scaledState_)};
}

void Adam::propose(WeightUpdate& update) const {
  update.proposal = update.unscaledGradient("adamGradientScaling");
}

void Adam::apply(WeightUpdate& update) const {
  const Term weight = update.weight();
  const Term decay = update.scalar("weightDecay", "weightDecay");
  const Term beta1 = update.scalar("adamBeta1", "beta1");
  const Term beta2 = update.scalar("adamBeta2", "beta2");
  const Value firstState = update.state(reservedAccl1Prefix(), firstMomentType_);
  const Value secondState = update.state(reservedAccl2Prefix(), secondMomentType_);

  abele::Values corrections;
  if (mode_ != AdamMode::AdamNoBias && mode_ != AdamMode::LambNoBias) {
    const Term steps = update.countStep();
    corrections = update.settle({1 / (1 - power(beta1, steps)), 1 / (1 - power(beta2, steps))});
  }

  Term g = update.proposal;
  if (decayMode_ == WeightDecayMode::L2Regularization) g = addScaled(g, decay, weight);
  const bool adaMax = mode_ == AdamMode::AdaMax;
  Term eps = update.scalar("adamEps", "eps");
  if (scaledState_) {
    // The scale cancels in the step, which is a ratio.
    const Term scale = update.scalar("adamLossScaling", "lossScaling");
    g = scaled(scale, g);
    eps = scaled(scale, eps);
  }
  Term mean = update.store(firstState, beta1 * update.read(firstState) + (1 - beta1) * g);
  const Term kept = beta2 * update.read(secondState);
  Term square =
      update.store(secondState, adaMax ? maximum(kept, abs(g)) : kept + (1 - beta2) * (g * g));
  if (!corrections.empty()) {
    mean = mean * corrections[0];
    if (!adaMax) square = square * corrections[1];
  }
  Term step = mean / ((adaMax ? square : sqrt(square)) + eps);
  if (decayMode_ == WeightDecayMode::Decay) step = addScaled(step, decay, weight);

  Term rate = update.scalar("learningRate", "learningRate");
  if (mode_ == AdamMode::Lamb || mode_ == AdamMode::LambNoBias) {
    const abele::Values whole = update.settle({weight, step});
    const Value most = update.settle({update.scalar("maxWeightNorm", "maxWeightNorm")})[0];
    step = whole[1];
    rate = rate * trustRatio(whole[0], whole[1], most);
  }
  update.setWeight(weight - rate * step);
}

}  // namespace popart
