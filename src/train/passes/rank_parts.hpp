// How the ranks of a job divide a pass over the data. With one rank, all here changes nothing.

#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "abele/trainer.hpp"
#include "data/samples.hpp"
#include "train/losses/outcome.hpp"

namespace abele::train {

using data::Batch;

/// In training each rank runs an equal number of a batch's micro-batches. Where they do not divide,
/// as in the last batch of a model with batch norm, each rank runs them all.
class RankPart {
 public:
  /// Unless it `divides`, this rank's part is the whole.
  explicit RankPart(bool divides);

  /// For gathering inputs. If it is all padding, it names the batch's first sample.
  Batch of(const Batch& batch) const;
  /// This rank's rows of arrays for the whole batch.
  Arrays rowsOf(Arrays whole, const Batch& batch) const;
  /// A step's outputs for the whole batch, from those of each rank. All ranks must call it.
  std::vector<Array> joined(std::vector<Array> outputs, const Batch& batch) const;

 private:
  bool divides(const Batch& batch) const { return batch.microBatches % ranks_ == 0; }

  int rank_ = 0;
  int ranks_ = 1;
};

/// In evaluation the ranks take turns at whole batches, so each is measured as one process would.
class Turns {
 public:
  /// Unless they are `shared`, every turn is this rank's.
  Turns(std::span<const Batch> batches, bool shared);

  std::span<const Batch> own() const { return own_; }
  using Measure = std::function<Metrics(const Batch&, const OutcomeSink&)>;
  /// The metrics of the next batch, whoever measured it, and its outcomes if there is a sink. All
  /// ranks must call it.
  Metrics next(const Measure& measure, const OutcomeSink& sink);

 private:
  std::size_t ranks_ = 1;
  std::vector<Batch> own_;
  std::size_t done_ = 0;
  /// What each rank has sent.
  std::vector<std::string> round_;
};

}  // namespace abele::train
