#include "popart/sgd.hpp"

#include "core/error.hpp"
#include "graph/optimizers/weight_update.hpp"
#include "popart/tensornames.hpp"

namespace popart {

using abele::Hyperparameters;
using abele::Term;
using abele::Value;
using abele::WeightUpdate;

namespace {

double scaledWeightDecay(Hyperparameters& h) {
  return (1 - h["dampening"]) * h["weightDecay"] * h["velocityScaling"];
}

/// The terms of the velocity. Most of their names end in 1 for the Combined layout, and in 2 for
/// Separate.
class Momentum {
 public:
  Momentum(const WeightUpdate& update, SGDAccumulatorAndMomentum layout, DataType type)
      : combined(layout == SGDAccumulatorAndMomentum::Combined), update_(update), type_(type) {}

  Value velocity() const {
    if (!combined) return update_.state(reservedAccl1Prefix(), type_);
    return update_.state(reservedAcclPrefix(), type_, firstDecay());
  }

  Term gradientTerm() const {
    const auto formula = [](Hyperparameters& h) {
      return (1 - h["dampening"]) * h["velocityScaling"] / h.gradientScale();
    };
    return scaled(scalar("dampeningScaleFactor", formula), update_.gradient());
  }

  Term withDecay(const Term& x, const Term& weight) const {
    if (update_.isOff("weightDecay")) return x;
    return addScaled(x, update_.scalar("scaledWeightDecay1", scaledWeightDecay), weight);
  }

  Term damped(const Term& x) const {
    return scaled(scalar("scaledMomentum", [](Hyperparameters& h) { return h["momentum"]; }), x);
  }

  Term rate() const {
    return scalar("scaledLearningRate",
                  [](Hyperparameters& h) { return h["learningRate"] / h["velocityScaling"]; });
  }

  bool combined;

 private:
  Term scalar(const std::string& name, const WeightUpdate::Formula& formula) const {
    return update_.scalar(name + (combined ? "1" : "2"), formula);
  }

  /// The stored velocity already holds the first step's weight decay.
  abele::Array firstDecay() const {
    Hyperparameters values = update_.hyperparameters();
    const double decay = scaledWeightDecay(values);
    if (decay == 0) return {};
    std::vector<double> weights = update_.initialWeight().toVector<double>();
    for (double& weight : weights) weight *= decay;
    return abele::Array::of(update_.initialWeight().shape(), weights);
  }

  const WeightUpdate& update_;
  DataType type_;
};

bool usesNesterov(const WeightUpdate& update) {
  Hyperparameters values = update.hyperparameters();
  if (values["nesterov"] == 0) return false;
  abele::require(!update.isOff("momentum") && values["dampening"] == 0,
                 "nesterov needs a momentum, and a dampening of 0");
  return true;
}

}  // namespace

SGD::SGD(const OptimizerParameters& parameters, std::vector<ClipNormSettings> clipping,
         SGDAccumulatorAndMomentum layout, DataType accumType, DataType accl1Type,
         const DebugContext& /*debugContext*/)
    : Optimizer("SGD",
                {{"learningRate", getUnsetLearningRate()},
                 {"weightDecay", getUnsetWeightDecay()},
                 {"momentum", getUnsetMomentum()},
                 {"dampening", getUnsetDampening()},
                 {"velocityScaling", getUnsetVelocityScaling()},
                 {"lossScaling", getUnsetLossScaling()},
                 {"nesterov", getUnsetNesterov()}},
                parameters, std::move(clipping), accumType),
      layout_(layout),
      velocityType_(accl1Type) {}

SGD::SGD(OptimizerValue learningRate, OptimizerValue weightDecay, OptimizerValue momentum,
         OptimizerValue dampening, OptimizerValue velocityScaling, OptimizerValue lossScaling,
         OptimizerValue nesterov, std::vector<ClipNormSettings> clipping,
         SGDAccumulatorAndMomentum layout, DataType accumType, DataType accl1Type,
         const DebugContext& /*debugContext*/)
    : SGD(named({{"learningRate", learningRate},
                 {"weightDecay", weightDecay},
                 {"momentum", momentum},
                 {"dampening", dampening},
                 {"velocityScaling", velocityScaling},
                 {"lossScaling", lossScaling},
                 {"nesterov", nesterov}}),
          std::move(clipping), layout, accumType, accl1Type) {}

void SGD::insertSpecific(const TensorId& weight, OptimizerValue learningRate,
                         OptimizerValue weightDecay, OptimizerValue momentum,
                         OptimizerValue dampening, OptimizerValue velocityScaling,
                         OptimizerValue nesterov) {
  insertValues(weight, {{"learningRate", learningRate},
                        {"weightDecay", weightDecay},
                        {"momentum", momentum},
                        {"dampening", dampening},
                        {"velocityScaling", velocityScaling},
                        {"nesterov", nesterov}});
}

std::vector<int> SGD::structure() const {
  std::vector choices{static_cast<int>(layout_), static_cast<int>(velocityType_),
                      static_cast<int>(value("nesterov").val() != 0)};
  for (const TensorId& weight : weightsWithSpecifics()) {
    choices.push_back(static_cast<int>(value("nesterov", weight).val() != 0));
  }
  return choices;
}

void SGD::propose(WeightUpdate& update) const {
  if (update.isOff("momentum")) {
    update.proposal = update.gradient();
    return;
  }
  const Momentum momentum(update, layout_, velocityType_);
  Term carried = update.read(momentum.velocity());
  if (!momentum.combined) carried = momentum.withDecay(momentum.damped(carried), update.weight());
  update.proposal = carried + momentum.gradientTerm();
}

void SGD::apply(WeightUpdate& update) const {
  const bool nesterov = usesNesterov(update);
  if (update.isOff("momentum")) {
    const Term rate = update.scalar("scaledLearningRate0", [](Hyperparameters& h) {
      return h["learningRate"] * (1 - h["dampening"]) / h.gradientScale();
    });
    Term weight = update.weight();
    if (!update.isOff("weightDecay")) {
      weight = weight * update.scalar("weightDecayScaleFactor0", [](Hyperparameters& h) {
        return 1 - h["learningRate"] * (1 - h["dampening"]) * h["weightDecay"];
      });
    }
    update.setWeight(weight - scaled(rate, update.proposal));
    return;
  }

  const Momentum momentum(update, layout_, velocityType_);
  const Term velocity = update.proposal;
  Term step = velocity;
  if (nesterov) {
    step = momentum.withDecay(momentum.gradientTerm(), update.weight()) + momentum.damped(velocity);
  }
  const Term weight = update.weight() - scaled(momentum.rate(), step);
  update.store(momentum.velocity(), momentum.combined
                                        ? momentum.withDecay(momentum.damped(velocity), weight)
                                        : velocity);
  update.setWeight(weight);
}

}  // namespace popart
