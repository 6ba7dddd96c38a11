// The one place that decides which of a model's weights are trained.

#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "abele/inspection.hpp"
#include "abele/trainer.hpp"
#include "graph/ir/expansion.hpp"
#include "train/weights/lora.hpp"

namespace abele::train {

// The reasons for not training a weight that options can remove.
inline constexpr std::string_view frozenReason = "frozen";
inline constexpr std::string_view inConstantNode = "in a Constant node";

struct ChosenWeights {
  std::vector<WeightInfo> weights;
  /// Those that the model has been given, and that saving merges.
  Adapters adapters;
  std::set<std::string> trained;
  /// Those, and the running statistics that training updates.
  std::set<std::string> changing;
  /// The running means of the batch norms that are frozen, and so act as in inference.
  std::set<std::string> keptStatistics;

  /// Whether the op is a batch norm that takes its statistics from the batch in training.
  bool usesBatchStatistics(const ModelOp& op) const;
  /// Throws, and says why, unless `output` depends on a weight that is trained.
  void requireTrainedIn(const ModelGraph& model, const std::string& output) const;
};

/// Follows the options `train`, `freeze`, `untie`, `trainConstants`, `classes` and LoRA's. All that
/// training changes is then an initializer of its own. `options.loss` must be settled.
ChosenWeights chooseWeights(ModelGraph& model, TrainerOptions options);

/// The output that the options select, or the only one. An error says that `user` needs it.
std::string selectedOutput(const ModelGraph& model, const TrainerOptions& options,
                           std::string_view user);

}  // namespace abele::train
