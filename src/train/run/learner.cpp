#include "train/run/learner.hpp"

#include <cstring>

#include "popart/tensornames.hpp"
#include "train/run/digests.hpp"
#include "train/steps/finiteness.hpp"
#include "train/steps/optimizer.hpp"

namespace abele::train {

void Learner::beforeTraining() {
  givenDigest();
  ++changes_;
}

const std::string& Learner::givenDigest() {
  if (!givenDigest_.empty()) return givenDigest_;
  for (const std::string& weight : model.choice.changing) noteWhetherFinite(weight);
  return givenDigest_ = digestOf(model);
}

std::string Learner::digestIfChanged() const { return changes_ > 1 ? digestOf(model) : ""; }

const std::vector<std::string>& Learner::state() const {
  return steps.state().empty() ? restored_ : steps.state();
}

void Learner::noteWhetherFinite(const std::string& weight) {
  givenNotFinite_.erase(weight);
  if (finitenessOf(model.parameters.at(weight).storage) != Finiteness::Finite)
    givenNotFinite_.insert(weight);
}

std::vector<std::string> Learner::changingWeights() const {
  std::vector<std::string> weights = state();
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
    weightsSet_.insert(name);
  }
}

void Learner::restore(const Arrays& tensors) {
  if (tensors.empty()) return;
  beforeTraining();
  steps.beginTraining();
  Parameters& parameters = model.parameters;
  restored_.clear();
  for (const auto& [name, value] : tensors) {
    parameters.write(name,
                     parameters.owns(name) ? value.as(parameters.at(name).info.dataType()) : value);
    restored_.push_back(name);
  }
}

}  // namespace abele::train
