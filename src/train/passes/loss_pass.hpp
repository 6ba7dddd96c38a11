// Running a network and its loss over a data set.

#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "abele/trainer.hpp"
#include "train/losses/losses.hpp"
#include "train/passes/batch_plan.hpp"
#include "train/passes/padding.hpp"
#include "train/passes/rank_parts.hpp"
#include "train/steps/steps.hpp"

namespace abele::train {

/// How often each label, the first of a pair, was taken for each class. Only pairs that occur.
using Confusion = std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t>;

/// As the size of a batch.
inline constexpr std::int64_t allSamples = std::numeric_limits<std::int64_t>::max();

/// Whether a NaN or an infinity that the model cannot take is an error.
enum class OddInputs { Refused, Allowed };

/// Measures a loss over a data set, and in training mode also lowers it. All ranks must call
/// runEpoch and runInOrder together, and get the same metrics. The rest is each rank's own.
class LossPass {
 public:
  /// Checks the data, so that a run meets no error of it.
  LossPass(Steps& steps, Network network, const Dataset& data, const TrainerOptions& options,
           LabelScope scope, PaddingJudge& judge, OddInputs oddInputs);

  /// Cuts the data into batches as these options say.
  void rebatch(const TrainerOptions& options);
  /// Every step that an epoch takes, unless the cache has it. For ragged data, only the largest.
  void compile() const;

  /// One of those steps, without its memory.
  struct Draft {
    StepGraph graph;
    /// In an epoch.
    std::int64_t runs;
    /// What one batch holds on the host.
    std::int64_t inputBytes;
    std::int64_t labelBytes;
    /// How many steps no larger than this it stands for, since ragged data takes one for each
    /// length.
    std::int64_t copies = 1;
  };
  std::vector<Draft> drafts() const;

  const Network& network() const { return network_; }
  std::int64_t sampleCount() const { return samples_.count; }
  std::int64_t batchSize() const { return batching().batchSize(); }
  std::int64_t microBatches() const { return batching().microBatches(); }
  std::int64_t microBatchSize() const { return batching().microBatchSize(); }
  const std::string& batchingWarning() const { return batching().warning(); }
  std::int64_t stepsFor(std::int64_t samples) const { return plan_.stepsFor(samples); }
  std::int64_t samplesIn(std::int64_t steps) const { return plan_.samplesIn(steps); }
  /// 0 if the labels are not classes.
  std::int64_t classCount() const { return loss_->classCount(); }
  /// How many columns the outcomes have. 0 if the loss has no outcomes.
  std::int64_t columnCount() const { return loss_->columnCount(); }

  /// As the model gets them, with any augmentation drawn in one fixed way.
  Arrays inputsOf(std::int64_t sample) const {
    return samples_.gather({.samples = {&sample, 1}, .size = 1, .draw = data::Draw{}});
  }
  Array labelsOf(std::int64_t sample) const {
    return loss_->labels(
        {.samples = {&sample, 1}, .size = 1, .lengths = lengths_.padded({&sample, 1})});
  }
  /// What a user's function does. Empty for any other loss.
  std::string lossDefinition() const { return loss_->definition(); }

  /// Sees the metrics so far and those of the last batch, and returns whether to go on.
  using Listener = std::function<bool(const Metrics& totals, const Metrics& batch)>;

  // In training mode these throw Diverged at a loss that is not finite, before its update.

  /// In the order of that epoch, after the samples that `done` counts.
  Metrics runEpoch(std::int64_t epoch, const Metrics& done, const Listener& listener) const;
  /// Adds to `done`. In inference mode a loss that is NaN throws too, if there is a listener.
  /// A sink is for inference mode. If one rank has one, all must, and each gets every outcome.
  Metrics runInOrder(const Metrics& done = {}, const Listener& listener = nullptr,
                     const OutcomeSink& sink = nullptr) const;

  /// Takes the step of that epoch that follows `done` samples, and says what made the first NaN.
  std::string watchBackward(std::int64_t epoch, std::int64_t done) const;
  /// Of all samples, on this rank alone. For inference mode.
  void tellOutcomes(const OutcomeSink& sink) const;
  /// Of the first batch. The steps must be timed.
  Profile profile() const;
  /// Of the loss over all samples at once. With no tensors named, the trained weights are taken.
  Arrays gradients(const std::vector<std::string>& tensors) const;

 private:
  const Batching& batching() const { return plan_.batching(); }
  /// Batches are cut in another way if the loss cannot take them in parts, or padded.
  BatchPlan planFor(const TrainerOptions& options) const;
  // These refer to `order`.
  std::vector<Batch> batchesInOrder(std::vector<std::int64_t>& order) const;
  std::vector<Batch> batchesOf(std::int64_t epoch, std::int64_t done,
                               std::vector<std::int64_t>& order) const;
  Metrics run(std::span<const Batch> batches, Metrics totals, const Listener& listener,
              const OutcomeSink& sink = nullptr) const;
  [[noreturn]] void diverge(const Batch& batch, double loss) const;
  /// Visits this rank's step for the first batch, and for the last if it is shorter.
  void forEachForm(const std::function<void(const StepRequest&)>& visit) const;
  Arrays gather(const Batch& batch) const;
  /// What this rank's step is fed.
  Arrays gatherPart(const Batch& batch) const;
  /// For a step that runs this many of the batch's micro-batches.
  StepRequest requestFor(const Batch& batch, TensorTypes inputs, std::int64_t microBatches) const;
  /// For all of a batch, with its inputs.
  StepRequest requestFor(const Batch& batch, const Arrays& inputs) const;
  CompiledStep& stepFor(const Batch& batch, const Arrays& inputs) const;

  Steps& steps_;
  Network network_;
  RankPart part_;
  Samples samples_;
  /// As the pass was made. The plan has how it is divided now.
  Batching first_;
  Lengths lengths_;
  std::unique_ptr<Loss> loss_;
  UnpaddedLengths unpadded_;
  BatchPlan plan_;
};

}  // namespace abele::train
