#include "popart/adaptive.hpp"

#include "core/error.hpp"
#include "graph/optimizers/weight_update.hpp"
#include "popart/tensornames.hpp"

namespace popart {

using abele::Term;
using abele::Value;
using abele::WeightUpdate;

Adaptive::Adaptive(const OptimizerParameters& parameters, AdaptiveMode mode,
                   WeightDecayMode decayMode, DataType accumType, DataType accl1Type,
                   DataType accl2Type, DataType accl3Type, bool rmspropTFVariant,
                   const DebugContext& /*debugContext*/)
    : Optimizer("Adaptive",
                {{"learningRate", getUnsetLearningRate()},
                 {"weightDecay", getUnsetWeightDecay()},
                 {"alpha", getUnsetAlpha()},
                 {"momentum", getUnsetMomentum()},
                 {"eps", getUnsetEps()},
                 {"lossScaling", getUnsetLossScaling()}},
                parameters, {}, accumType),
      mode_(mode),
      decayMode_(decayMode),
      accl1Type_(accl1Type),
      accl2Type_(accl2Type),
      accl3Type_(accl3Type),
      likeTensorFlow_(rmspropTFVariant) {
  abele::require(
      !rmspropTFVariant || mode == AdaptiveMode::RMSProp || mode == AdaptiveMode::CenteredRMSProp,
      "rmspropTFVariant needs the mode RMSProp or CenteredRMSProp");
}

Adaptive::Adaptive(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue alpha,
                   OptimizerValue momentum, OptimizerValue eps, OptimizerValue lossScaling,
                   AdaptiveMode mode, WeightDecayMode decayMode, DataType accumType,
                   DataType accl1Type, DataType accl2Type, DataType accl3Type,
                   bool rmspropTFVariant, const DebugContext& /*debugContext*/)
    : Adaptive(named({{"learningRate", learningRate},
                      {"weightDecay", weightDecay},
                      {"alpha", alpha},
                      {"momentum", momentum},
                      {"eps", eps},
                      {"lossScaling", lossScaling}}),
               mode, decayMode, accumType, accl1Type, accl2Type, accl3Type, rmspropTFVariant) {}

void Adaptive::insertSpecific(const TensorId& weight, OptimizerValue learningRate,
                              OptimizerValue weightDecay, OptimizerValue alpha,
                              OptimizerValue momentum, OptimizerValue eps) {
  insertValues(weight, {{"learningRate", learningRate},
                        {"weightDecay", weightDecay},
                        {"alpha", alpha},
                        {"momentum", momentum},
                        {"eps", eps}});
}

std::vector<int> Adaptive::structure() const {
  return {static_cast<int>(mode_),      static_cast<int>(decayMode_),
          static_cast<int>(accl1Type_), static_cast<int>(accl2Type_),
          static_cast<int>(accl3Type_), static_cast<int>(likeTensorFlow_)};
}

void Adaptive::propose(WeightUpdate& update) const {
  update.proposal = update.unscaledGradient("adaptiveGradientScaling");
}

void Adaptive::apply(WeightUpdate& update) const {
  const Term weight = update.weight();
  const Term decay = update.scalar("weightDecay", "weightDecay");
  const Term rate = update.scalar("learningRate", "learningRate");
  const Term eps = update.scalar("adaptiveEps", "eps");
  const auto average = [&](Value state, const Term& sample) {
    const Term alpha = update.scalar("adaptiveAlpha", "alpha");
    return update.store(state, alpha * update.read(state) + (1 - alpha) * sample);
  };

  Term g = update.proposal;
  if (decayMode_ == WeightDecayMode::L2Regularization) g = addScaled(g, decay, weight);
  abele::Array start;
  if (likeTensorFlow_)
    start =
        abele::Array::of(update.shape(), std::vector(abele::elementCount(update.shape()), 1.0F));
  const Value squares = update.state(reservedAccl1Prefix(), accl1Type_, start);
  Term square = mode_ == AdaptiveMode::AdaGrad ? update.store(squares, update.read(squares) + g * g)
                                               : average(squares, g * g);
  if (mode_ == AdaptiveMode::CenteredRMSProp) {
    const Term mean = average(update.state(reservedAccl2Prefix(), accl2Type_), g);
    square = square - mean * mean;
  }

  Term step;
  if (mode_ == AdaptiveMode::AdaDelta) {
    const Value steps = update.state(reservedAccl2Prefix(), accl2Type_);
    step = g * sqrt(update.read(steps) + eps) / sqrt(square + eps);
    average(steps, step * step);
  } else {
    step = likeTensorFlow_ ? rate * g / sqrt(square + eps) : g / (sqrt(square) + eps);
  }
  if (!update.isOff("momentum")) {
    const Value velocity = update.state(reservedAccl3Prefix(), accl3Type_);
    step = update.store(
        velocity, update.scalar("adaptiveMomentum", "momentum") * update.read(velocity) + step);
  }
  if (!likeTensorFlow_) step = rate * step;
  if (decayMode_ == WeightDecayMode::Decay && !update.isOff("weightDecay")) {
    step = step + rate * decay * weight;
  }
  update.setWeight(weight - step);
}

}  // namespace popart
