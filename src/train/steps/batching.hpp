#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/samples.hpp"
#include "train/steps/network.hpp"
#include "train/steps/output_layout.hpp"

namespace abele::train {

using data::Batch;
using data::Samples;

/// Whether a loss that has these flows for two numbers of samples is the mean of a term for each,
/// and so the mean of any equal parts'. Then the factors of its sums go down as the number goes up.
bool isMeanOfSamples(const SampleFlow& a, std::int64_t samplesOfA, const SampleFlow& b,
                     std::int64_t samplesOfB);

/// Cuts samples into batches that a network can run exactly.
///
/// Exporters often fix the batch size, in the inputs or deep in the graph. A batch runs at its own
/// size if the network takes that and keeps its samples apart. If not, it runs as
/// micro-batches of the network's size. The last is padded, provided that padding cannot change the
/// result. A batch whose samples depend on each other is not divided further than the file demands.
class Batching {
 public:
  enum class Outputs {
    PerSample,
    /// For a loss that takes those of a batch all at once. It is given no padding to leave out but
    /// that of a batch that runs as one part.
    TakenTogether,
    /// One number for the whole batch.
    Reduced,
  };

  /// In training, batches have the wanted size or this throws. In inference it is only a wish.
  Batching(const Network& network, const Samples& samples, std::optional<std::int64_t> wanted,
           Outputs outputs, std::int64_t microBatches = 1);

  std::vector<Batch> split(std::span<const std::int64_t> order) const;
  /// Of a full batch.
  std::int64_t batchSize() const { return full_; }
  std::int64_t microBatches() const { return fullForm_.microBatches; }
  std::int64_t microBatchSize() const { return fullForm_.microSize(); }
  /// Whether each batch runs at once, at its own size.
  bool leavesBatchesWhole() const;

  /// If the batch is not divided as was asked since its samples depend on each other, or a fixed
  /// size divides it all the same, this says so.
  const std::string& warning() const { return warning_; }

  /// Whether shuffling would make the labels wrong, since they may name other samples' places.
  bool keepsOrder() const { return keepsOrder_; }

  const OutputLayout& layoutOf(const std::string& output) const { return layouts_.at(output); }

 private:
  std::int64_t full_ = 0;
  /// The samples of a short last batch.
  std::int64_t rest_ = 0;
  /// How the network runs a full batch, and a short last one. These list no samples.
  Batch fullForm_{};
  Batch lastForm_{};
  std::map<std::string, OutputLayout> layouts_;
  std::string warning_;
  bool keepsOrder_ = false;
};

}  // namespace abele::train
