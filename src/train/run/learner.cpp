#include "train/run/learner.hpp"

#include <cstring>

#include "popart/tensornames.hpp"
#include "train/run/digests.hpp"
#include "train/steps/finiteness.hpp"
#include "train/steps/optimizer.hpp"

namespace abele::train {

void Learner::beforeTraining() {
  mayHaveChanged_ = !givenDigest_.empty();
  if (mayHaveChanged_) return;
  givenDigest_ = digestOf(model);
  for (const std::string& weight : model.choice.changing) noteWhetherFinite(weight);
}

std::string Learner::digestIfChanged() const { return mayHaveChanged_ ? digestOf(model) : ""; }

void Learner::noteWhetherFinite(const std::string& weight) {
  givenNotFinite_.erase(weight);
  if (finitenessOf(model.parameters.at(weight).storage) != Finiteness::Finite)
    givenNotFinite_.insert(weight);
}

std::vector<std::string> Learner::changingWeights() const {
  std::vector<std::string> weights = steps.state();
  std::erase_if(weights,
                [&](const std::string& name) { return !model.choice.changing.contains(name); });
  return weights;
}

std::optional<double> Learner::lossScale() const {
  if (steps.options().precision != DataType::FLOAT16) return std::nullopt;
  const std::string factor = popart::reservedLossScaleUpdateFactorId();
  return firstLossScale *
         (model.parameters.contains(factor) ? *model.parameters.read(factor).data<float>() : 1);
}

void Learner::requireFiniteWeights() const {
  for (const std::string& name : changingWeights()) {
    if (givenNotFinite_.contains(name) || finitenessOf(model.parameters.at(name).storage.as(
                                              model.graph.find(name).type())) == Finiteness::Finite)
      continue;
    throw Diverged(fmt::format("the weight '{}' is no longer finite", name), /*byUpdate=*/true);
  }
}

void Learner::setWeights(const Arrays& weights) {
  beforeTraining();
  for (const auto& [name, value] : weights) {
    if (!steps.trains() || !model.choice.changing.contains(name)) {
      if (std::memcmp(value.bytes(), model.valueOf(name).bytes(), value.byteSize()) == 0) continue;
      steps.clear();
      model.parameters.erase(name);
    }
    model.parameters.write(name, model.parameters.owns(name)
                                     ? value.as(model.parameters.at(name).info.dataType())
                                     : value);
    noteWhetherFinite(name);
  }
}

}  // namespace abele::train
