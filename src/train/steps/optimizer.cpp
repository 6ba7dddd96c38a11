#include "train/steps/optimizer.hpp"

#include "graph/optimizers/weight_update.hpp"
#include "popart/adam.hpp"
#include "popart/sgd.hpp"
#include "popart/tensornames.hpp"
#include "train/options/table.hpp"

namespace abele::train {
namespace {

/// PopART's own clips the velocity, or the gradient with its scale. PyTorch clips the gradient.
class SgdClippingGradients : public popart::SGD {
 public:
  using SGD::SGD;

  std::unique_ptr<Optimizer> clone() const override {
    return std::make_unique<SgdClippingGradients>(*this);
  }

  void propose(WeightUpdate& update) const override {
    update.proposal = update.unscaledGradient("gradientScaling");
  }

  void apply(WeightUpdate& update) const override {
    const auto setting = [&](const std::string& key) { return update.scalar(key, key); };
    Term step = addScaled(update.proposal, setting("weightDecay"), update.weight());
    if (!update.isOff("momentum")) {
      const Value velocity = update.state(popart::reservedAccl1Prefix(), DataType::UNDEFINED);
      step = update.store(velocity, setting("momentum") * update.read(velocity) + step);
    }
    update.setWeight(update.weight() - setting("learningRate") * step);
  }
};

class NoUpdate : public popart::Optimizer {
 public:
  NoUpdate() : Optimizer("NoUpdate", {{"lossScaling", 1}}, {}, {}, DataType::UNDEFINED) {}

  std::unique_ptr<Optimizer> clone() const override { return std::make_unique<NoUpdate>(); }
  void propose(WeightUpdate& /*update*/) const override {}
  void apply(WeightUpdate& /*update*/) const override {}

 private:
  std::vector<int> structure() const override { return {}; }
};

double weightDecayOf(const TrainerOptions& options) {
  return options.weightDecay.value_or(defaults::weightDecay(options.optimizer));
}

}  // namespace

std::unique_ptr<popart::Optimizer> makeOptimizer(const TrainerOptions& options,
                                                 double learningRate) {
  popart::OptimizerParameters values;
  const auto setConstant = [&](const std::string& key, double value) {
    values[key] = {static_cast<float>(value), true};
  };
  values["defaultLearningRate"] = {static_cast<float>(learningRate), false};
  setConstant("defaultWeightDecay", weightDecayOf(options));
  if (options.precision == DataType::FLOAT16) values["lossScaling"] = {firstLossScale, false};
  std::vector<popart::ClipNormSettings> clipping;
  if (options.clipNorm) {
    clipping = {popart::ClipNormSettings::clipAllWeights(static_cast<float>(*options.clipNorm))};
  }
  if (options.optimizer == OptimizerKind::Sgd) {
    setConstant("defaultMomentum", options.momentum.value_or(0));
    return std::make_unique<SgdClippingGradients>(values, clipping);
  }
  setConstant("defaultBeta1", options.betas.empty() ? defaults::betas[0] : options.betas[0]);
  setConstant("defaultBeta2", options.betas.empty() ? defaults::betas[1] : options.betas[1]);
  setConstant("defaultEps", options.eps.value_or(defaults::eps));
  const bool decoupled = options.optimizer == OptimizerKind::AdamW;
  return std::make_unique<popart::Adam>(
      values, popart::AdamMode::Adam,
      decoupled ? popart::WeightDecayMode::Decay : popart::WeightDecayMode::L2Regularization,
      DataType::UNDEFINED, DataType::FLOAT, DataType::FLOAT, clipping);
}

std::unique_ptr<popart::Optimizer> noOptimizer() { return std::make_unique<NoUpdate>(); }

}  // namespace abele::train
