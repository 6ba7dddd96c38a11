// What a Trainer holds, and the steps that its calls share.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abele/trainer.hpp"
#include "core/used_files.hpp"
#include "data/preprocessor.hpp"
#include "train/passes/memory_budget.hpp"
#include "train/run/agreement.hpp"
#include "train/run/checkpoint.hpp"
#include "train/run/run.hpp"

namespace abele {

using train::allSamples;

class Trainer::State {
 public:
  using LossPass = train::LossPass;
  using Mode = train::Mode;
  using Network = train::Network;
  using OddInputs = train::OddInputs;
  using Portion = train::Portion;

  /// What it takes to make the State anew.
  struct Recipe {
    OnnxModel model;
    TrainerOptions options;
    Arrays weightsSet;
  };

  State(Recipe given, train::WeightRules rules);

  std::unique_ptr<State> remadeFor(const train::RunChoices& choices) const;

  LossPass lossPass(Mode mode, const Dataset& given, std::optional<std::int64_t> batchSize,
                    Portion portion = Portion::Whole, OddInputs oddInputs = OddInputs::Refused);

  LossPass passOver(const Dataset& data, const Network& network, train::Steps& steps,
                    std::optional<std::int64_t> batchSize, train::LabelScope scope,
                    OddInputs oddInputs = OddInputs::Refused);

  /// The ranks compare batches as they come. Data that is given whole is left to the caller.
  train::DataPasses passesOver(const TrainerData& data, Mode mode, const RunOptions& run,
                               bool waits = false);

  /// Of the last pass that was made.
  train::FormSource outcomeForm() const {
    return [this] { return form_; };
  }

  /// For a model that has this metadata.
  data::Preprocessor preprocessorFor(const OnnxModel& outline, bool hasNewHead) const;

  Dataset inputsOf(const Dataset& given);

  /// Notes those that are known before any batch is asked for.
  void addFilesOf(const TrainerData& data, const std::optional<TrainerData>& validation);

  /// A choice stays, since the steps that are compiled follow it.
  void fitToBudget(const train::Workload& workload);

  std::optional<std::int64_t> inferenceBatchSize() const;

  /// Of the first batch, on a copy of the weights that train.
  Profile profile(const Dataset& given, std::optional<std::int64_t> batchSize);

  const Network& lossNetwork(Mode mode);

  /// For the named tensors, or else all outputs.
  const Network& predictionNetwork(std::vector<std::string> outputs);

  const TrainerOptions options;
  const std::int64_t givenBytes;
  /// All that any call has read or written.
  UsedFiles files;
  train::Learner learner;
  /// Until training begins, since a checkpoint may ask for other rules. It holds the given weights.
  std::optional<Recipe> recipe;
  const train::Model& model = learner.model;
  train::Steps& steps = learner.steps;
  data::Preprocessor preprocessor =
      preprocessorFor(model.graph.outline(), options.classes.has_value());
  train::Agreement agreement{steps};
  train::PaddingJudge padding{steps};
  train::PastRuns past;
  train::BalancedWeights balanced;
  std::optional<train::Fit> fit;

 private:
  train::Freedom freedom_;
  bool hasWarned_ = false;
  std::optional<train::OutcomeForm> form_;
  std::map<Mode, Network> lossNetworks_;
  std::map<std::vector<std::string>, Network> predictionNetworks_;
};

}  // namespace abele
