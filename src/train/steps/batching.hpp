#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/samples.hpp"
#include "train/steps/network.hpp"

namespace abele::train {

using data::Batch;
using data::Samples;

/// Of a batch of this size.
TensorTypes inputTypes(const Samples& samples, std::int64_t size);

/// Cuts samples into batches that a network can run exactly.
///
/// Exporters often fix the batch size, in the inputs or deep in the graph. A batch runs at its own
/// size if the network takes that and keeps its samples apart. If not, it runs as
/// micro-batches of the network's size. The last is padded, provided that padding cannot change the
/// result.
class Batching {
 public:
  /// Whether the outputs have samples on the first axis, or are one number for the whole batch.
  enum class Outputs { PerSample, Reduced };

  /// In training, batches have the wanted size or this throws. In inference it is only a wish.
  Batching(const Network& network, const Samples& samples, std::optional<std::int64_t> wanted,
           Outputs outputs, std::int64_t microBatches = 1);

  std::vector<Batch> split(std::span<const std::int64_t> order) const;
  /// Of a full batch.
  std::int64_t batchSize() const { return full_; }
  std::int64_t microBatches() const { return fullForm_.microBatches; }
  std::int64_t microBatchSize() const { return fullForm_.microSize(); }

  /// An output's type, for a batch of one.
  const TensorType& sampleType(const std::string& output) const { return sampleTypes_.at(output); }

 private:
  std::int64_t full_ = 0;
  /// How the network runs a full batch, and a short last one. These list no samples.
  Batch fullForm_{};
  Batch lastForm_{};
  TensorTypes sampleTypes_;
};

}  // namespace abele::train
