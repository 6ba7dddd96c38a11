// The one place that decides which of a model's weights are trained.

#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "abele/inspection.hpp"
#include "abele/trainer.hpp"
#include "train/lora.hpp"

namespace abele::train {

// The reasons for not training a weight that options can remove.
inline constexpr std::string_view frozenReason = "frozen";
inline constexpr std::string_view inConstantNode = "in a Constant node";

struct ChosenWeights {
  /// The model to train and to save. All that training changes is an initializer of its own, local
  /// functions are inlined, and a frozen batch norm is in inference mode.
  OnnxModel model;
  /// Those that the model has been given, and that saving merges.
  Adapters adapters;
  std::vector<WeightInfo> weights;
  std::set<std::string> trained;
  /// The float initializers that training leaves alone: the others are trained, or are running
  /// statistics that it updates.
  std::set<std::string> frozen;

  /// Throws, and says why, unless `part` of the model has a weight that is trained.
  void requireTrainedIn(const OnnxModel& part) const;
};

/// Follows the options `train`, `freeze`, `untie`, `trainConstants`, `classes` and LoRA's.
ChosenWeights chooseWeights(OnnxModel model, TrainerOptions options);

/// The weights for which a pattern matches the name, an alias, or the name of a user. In a pattern
/// `*` stands for any text, `?` for a character and `[0-3]` for one of some. One that matches
/// nothing is an error, which says that the pattern is "to " + `purpose`.
std::set<std::string> weightsMatching(const std::vector<std::string>& patterns,
                                      const std::vector<WeightInfo>& weights,
                                      std::string_view purpose);

}  // namespace abele::train
