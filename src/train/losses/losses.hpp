#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "abele/trainer.hpp"
#include "data/loss_names.hpp"
#include "data/samples.hpp"
#include "train/losses/outcome.hpp"
#include "train/steps/output_layout.hpp"

namespace abele::train {

using data::Batch;

/// What is minimised, over one data set. It is a mean of terms, such as one for each label.
class Loss {
 public:
  virtual ~Loss() = default;

  /// Takes the network's output for a micro-batch. The mean of its first result over the
  /// micro-batches is the loss of the batch.
  virtual Values of(Value output) const = 0;
  /// What that is fed besides the network's own inputs.
  virtual Arrays gather(const Batch&) const { return {}; }
  /// None for a model's own loss.
  virtual Array labels(const Batch&) const { return {}; }
  virtual std::int64_t terms(const Batch& batch) const { return std::ssize(batch.samples); }

  /// 0 if the labels are not classes.
  virtual std::int64_t classCount() const { return 0; }
  /// How many columns its outcomes have. 0 if it has no outcomes.
  virtual std::int64_t columnCount() const { return 0; }
  /// One for each term, from the results of `of`. Quantities have them only in inference mode.
  virtual void tellOutcomes(const Batch&, const std::vector<Array>& /*results*/,
                            const OutcomeSink&) const {}

  /// The metrics of one batch, but for the time.
  Metrics measure(const Batch& batch, const std::vector<Array>& outputs) const;
};

/// The network whose one output the loss is taken from. Throws if the model has no such output, or
/// if an option does not suit the loss.
Network networkForLoss(const Model& model, const TrainerOptions& options, Mode mode);

/// Throws if the labels do not fit the network's output.
std::unique_ptr<Loss> makeLoss(const Network& network, const OutputLayout& layout,
                               const Dataset& data, const data::Samples& samples,
                               const TrainerOptions& options);

}  // namespace abele::train
