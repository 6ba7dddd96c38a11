#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "train/steps/lengths.hpp"

namespace abele::train {

/// Which samples share a batch, and the lengths that it is padded to.
///
/// Batches take the samples as they come, unless some lengths must not be padded. Then a batch has
/// only samples that agree in those. The sizes of the batches come in one order in every epoch, so
/// that a number of samples still says how many steps have been taken.
class BatchPlan {
 public:
  using Divider = std::function<Batching(const Samples&)>;

  BatchPlan(const Samples& samples, const Divider& divide, Lengths lengths,
            const std::set<std::size_t>& unpadded);

  /// The samples in the order that batches will take them.
  std::vector<std::int64_t> arranged(std::vector<std::int64_t> order) const;
  /// Takes an arranged order, from the start of any batch to its end.
  std::vector<Batch> split(data::Indices order) const;
  /// The first samples as a full batch, and as the last if that is shorter, at the longest lengths.
  std::vector<Batch> largest(std::vector<std::int64_t>& samples) const;

  /// The steps that take this many samples of an epoch, and the reverse.
  std::int64_t stepsFor(std::int64_t samples) const;
  std::int64_t samplesIn(std::int64_t steps) const;

  const Batching& batching() const { return batching_; }
  /// Whether each batch runs at once, at its own size.
  bool leavesBatchesWhole() const;

 private:
  /// Each in the order given, and ordered by their first samples.
  std::vector<std::vector<std::int64_t>> grouped(data::Indices order) const;

  std::int64_t count_;
  Batching batching_;
  Lengths lengths_;
  // These are empty unless samples are grouped by their lengths.
  std::vector<std::int64_t> groupOf_;
  data::Spans batches_;
  /// How the network runs each number of samples.
  std::map<std::int64_t, Batch> forms_;
};

}  // namespace abele::train
