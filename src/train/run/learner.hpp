#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "train/steps/steps.hpp"

namespace abele::train {

/// A model, the steps that train it, and what is remembered of the weights that it came with.
class Learner {
 public:
  Learner(OnnxModel given, const TrainerOptions& options, WeightRules rules)
      : model(std::move(given), options, rules), steps(model.parameters, options) {}

  /// Call it before a step changes a weight. The given values are not kept, so this is the last
  /// chance to look at them.
  void beforeTraining();
  /// Of the model with those values.
  const std::string& givenDigest();
  /// Counts the calls of beforeTraining.
  std::int64_t changes() const { return changes_; }
  /// Of the model as it is now, if an earlier call may have changed it. Else empty.
  std::string digestIfChanged() const;

  /// Steps::state, or until a step of training has been compiled, what `restore` was given.
  const std::vector<std::string>& state() const;
  /// The trained weights and running statistics among those.
  std::vector<std::string> changingWeights() const;
  /// The one that the next step will use, if it is automatic.
  std::optional<double> lossScale() const;
  /// Throws Diverged for a weight that was finite before training, and is no longer.
  void requireFiniteWeights() const;
  /// Each must have the type and shape of the weight that it replaces, and is not copied.
  void setWeights(const Arrays& weights);
  /// The names of all that it has changed.
  const std::set<std::string>& weightsSet() const { return weightsSet_; }
  /// Puts back what `state` has named. The arrays are not copied.
  void restore(const Arrays& tensors);

  Model model;
  Steps steps;

 private:
  void noteWhetherFinite(const std::string& weight);

  std::string givenDigest_;
  std::int64_t changes_ = 0;
  std::set<std::string> weightsSet_;
  std::vector<std::string> restored_;
  std::set<std::string> givenNotFinite_;
};

}  // namespace abele::train
