#include "popart/optimizer.hpp"

#include <cctype>
#include <cmath>
#include <set>

#include "core/error.hpp"

namespace popart {

using abele::require;

namespace {

/// A constructor's name for the key: "learningRate" is "defaultLearningRate" there.
std::string defaultName(std::string key) {
  if (key == "lossScaling" || key == "nesterov") return key;
  key[0] = static_cast<char>(std::toupper(key[0]));
  return "default" + key;
}

void checkClipping(const std::vector<ClipNormSettings>& groups) {
  std::set<TensorId> clipped;
  for (const ClipNormSettings& group : groups) {
    require(group.getMaxNorm() > 0, "maxNorm must be positive, but is {}", group.getMaxNorm());
    require(group.getMode() != ClipNormSettings::Mode::ClipAllWeights || groups.size() == 1,
            "clipAllWeights must be the only group of clipped weights");
    for (const TensorId& id : group.getWeightIds()) {
      require(clipped.insert(id).second, "'{}' is clipped twice", id);
    }
  }
}

}  // namespace

Optimizer::Optimizer(std::string name, Values defaults, const OptimizerParameters& parameters,
                     std::vector<ClipNormSettings> clipping, DataType accumulatorType)
    : name_(std::move(name)),
      defaults_(std::move(defaults)),
      clipping_(std::move(clipping)),
      accumulatorType_(accumulatorType) {
  std::map<std::string, std::string> keys;
  std::vector<std::string> known;
  for (const auto& [key, value] : defaults_) keys[known.emplace_back(defaultName(key))] = key;
  for (const auto& [given, value] : parameters) {
    require(keys.contains(given), "{} has no parameter '{}'; it has {}", name_, given, known);
    set(defaults_, keys[given], value);
  }
  checkClipping(clipping_);
}

OptimizerParameters Optimizer::named(const std::map<std::string, OptimizerValue>& values) {
  OptimizerParameters parameters;
  for (const auto& [key, value] : values) {
    parameters[defaultName(key)] = {value.val(), value.isConst()};
  }
  return parameters;
}

void Optimizer::set(Values& values, const std::string& key, OptimizerValue value) const {
  require(value.val() >= 0 && !std::isinf(value.val()),
          "{}'s {} must be finite and not negative, but is {}", name_, key, value.val());
  const bool isDivisor = key == "lossScaling" || key == "velocityScaling";
  require(!isDivisor || value.val() != 0, "{}'s {} must not be 0", name_, key);
  require(key != "learningRate" || value.val() != 0 || !value.isConst(),
          "{}'s learningRate is a const 0, so it could never train", name_);
  values[key] = value;
}

void Optimizer::insertSpecific(const TensorId& weight, const OptimizerParameters& parameters) {
  insertValues(weight, {parameters.begin(), parameters.end()});
}

void Optimizer::insertValues(const TensorId& weight, const Values& values) {
  require(!weight.empty(), "insertSpecific needs the name of a weight");
  require(!hasSpecific(weight), "{} already has values for '{}'", name_, weight);
  Values checked;
  for (const auto& [key, value] : values) {
    require(defaults_.contains(key) && key != "lossScaling",
            "{} has no parameter '{}' for one weight; such keys are like 'learningRate'", name_,
            key);
    set(checked, key, value);
  }
  specifics_[weight] = std::move(checked);
}

std::vector<TensorId> Optimizer::weightsWithSpecifics() const {
  std::vector<TensorId> weights;
  weights.reserve(specifics_.size());
  for (const auto& [weight, values] : specifics_) weights.push_back(weight);
  return weights;
}

OptimizerValue Optimizer::value(const std::string& key, const TensorId& weight) const {
  require(defaults_.contains(key), "{} has no parameter '{}'", name_, key);
  const bool specific = hasSpecific(weight) && specifics_.at(weight).contains(key);
  return (specific ? specifics_.at(weight) : defaults_).at(key);
}

void Optimizer::validReplacement(const Optimizer& other) const {
  require(other.name_ == name_, "{} cannot replace {}", other.name_, name_);
  require(other.clipping_ == clipping_, "the new optimizer must clip as the old one does");
  std::vector<TensorId> weights = weightsWithSpecifics();
  require(other.weightsWithSpecifics() == weights,
          "the new optimizer must have specific values for the same weights: {}", weights);
  require(other.structure() == structure() && other.accumulatorType_ == accumulatorType_,
          "the new optimizer must have the old one's modes and state types");
  weights.emplace_back();
  for (const TensorId& weight : weights) {
    for (const auto& [key, unused] : defaults_) {
      const OptimizerValue before = value(key, weight);
      const OptimizerValue after = other.value(key, weight);
      const std::string what = weight.empty() ? key : fmt::format("{} of '{}'", key, weight);
      require(before.isConst() == after.isConst(), "{} must stay {}const", what,
              before.isConst() ? "" : "non-");
      require(!before.isConst() || before.val() == after.val(),
              "{} is const, so it cannot change from {} to {}", what, before.val(), after.val());
    }
  }
}

}  // namespace popart
