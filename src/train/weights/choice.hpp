// The one place that decides which of a model's weights are trained.

#pragma once

#include <cstdint>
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

/// How weights are told from other tensors. A checkpoint goes on by the rules that it was made by,
/// and stores their number.
enum class WeightRules : std::uint8_t {
  /// By uses and values alone, in the graph as the file has it and in the file's types. Samples are
  /// on
  /// the first axis, and a running variance is biased.
  Guesses = 1,
  /// By all the evidence, once what exporting did is undone. 16-bit weights train as floats.
  Evidence = 2,
};

struct ChosenWeights {
  WeightRules rules = WeightRules::Evidence;
  std::vector<WeightInfo> weights;
  /// Those that the model has been given.
  Adapters adapters;
  std::set<std::string> trained;
  /// Those, and the running statistics that training updates.
  std::set<std::string> changing;
  /// The running means of the batch norms that are frozen, and so act as in inference.
  std::set<std::string> keptStatistics;

  /// Whether the op is a batch norm that takes its statistics from the batch in training.
  bool usesBatchStatistics(const ModelOp& op) const;
  /// Throws, and says why, unless `output` depends on a weight that is trained.
  void requireTrainedIn(const ModelGraph& model, const std::vector<std::string>& outputs) const;
};

/// Follows the options `train`, `freeze`, `untie`, `trainConstants`, `classes` and LoRA's. All that
/// training changes is then an initializer of its own. `options.loss` must be settled.
ChosenWeights chooseWeights(ModelGraph& model, TrainerOptions options,
                            WeightRules rules = WeightRules::Evidence);

/// The output that the options select, or the only one. An error says that `user` needs it.
std::string selectedOutput(const ModelGraph& model, const TrainerOptions& options,
                           std::string_view user);

}  // namespace abele::train
