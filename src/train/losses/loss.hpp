#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "abele/trainer.hpp"
#include "data/samples.hpp"
#include "graph/ir/value.hpp"
#include "train/losses/outcome.hpp"

namespace abele::train {

using data::Batch;

/// A network's outputs for one micro-batch, by name, each with its samples first.
using OutputValues = std::map<std::string, Value>;

/// What is minimised, over one data set. It is a mean of terms, such as one for each label.
class Loss {
 public:
  virtual ~Loss() = default;

  /// For a micro-batch of this batch. The mean of its first result over the micro-batches is the
  /// loss of the batch.
  virtual Values of(const OutputValues& outputs, const Batch& batch) const = 0;
  /// What that depends on, besides the options and the types of its inputs.
  virtual std::string key(const Batch&) const { return {}; }
  /// What it is fed besides the network's own inputs.
  virtual Arrays gather(const Batch&) const { return {}; }
  /// For a digest of the data. None for a model's own loss.
  virtual Array labels(const Batch&) const { return {}; }
  /// For a digest of a user's function. Empty for other losses.
  virtual std::string definition() const { return {}; }
  /// Whether a batch's loss follows from those of its parts, even if they are padded.
  virtual bool isDivisible() const { return true; }
  /// Why it would count the padding of ragged samples. Empty if it does not.
  virtual std::string paddingFault() const { return {}; }

  virtual std::int64_t terms(const Batch& batch) const { return std::ssize(batch.samples); }
  /// What the sum of the terms is divided by: their number, or the sum of their weights.
  virtual double divisor(const Batch& batch) const { return static_cast<double>(terms(batch)); }

  /// 0 if the labels are not classes.
  virtual std::int64_t classCount() const { return 0; }
  /// How many columns its outcomes have. 0 if it has no outcomes.
  virtual std::int64_t columnCount() const { return 0; }
  /// One for each term, from the results of `of`. Quantities have them only in inference mode.
  virtual void tellOutcomes(const Batch&, const std::vector<Array>& /*results*/,
                            const OutcomeSink&) const {}

  /// The metrics of one batch, but for the time.
  Metrics measure(const Batch& batch, const std::vector<Array>& results) const;

  /// Metrics::parts, for a batch that has this loss.
  virtual std::vector<LossPart> parts(const Batch&, const std::vector<Array>& /*results*/,
                                      double /*loss*/) const {
    return {};
  }
};

/// Makes `totals` the metrics of the samples of both.
void add(Metrics& totals, const Metrics& more);

/// The bytes of these arrays, one behind the other.
Array joinedBytes(const std::vector<Array>& arrays);

}  // namespace abele::train
