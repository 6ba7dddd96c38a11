// Finding the array that an output is compared with.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "data/samples.hpp"
#include "train/steps/output_layout.hpp"

namespace abele::train {

/// An array of the data, with its samples first.
class Labels {
 public:
  /// An input of the model is taken as the model gets it, with the same augmentation. Any other
  /// array may lie as the output does. If there is none, throws an error that ends in `reason`.
  Labels(const Dataset& data, const data::Samples& samples, const OutputLayout& output,
         const std::string& name, std::string_view reason);
  /// Takes each position of a ragged array for a sample, of length 1.
  Labels(const Dataset& data, const data::Samples& samples, const data::Ragged& array,
         const std::string& name);

  DataType type() const { return source_.type(); }
  const Shape& shape() const { return source_.shape(); }
  std::int64_t samples() const { return samples_; }
  bool isInput() const { return isInput_; }
  /// What errors call the array, and a sample.
  const std::string& place() const { return place_; }
  std::int64_t numberOf(std::int64_t sample) const { return numberOf_(sample); }

  /// With the same number of rows for each sample. The elements must divide so.
  data::Source bySample() const;
  /// As the input that a loss adds. Throws if a value is not finite, or does not convert.
  data::Feed feed(std::string name, DataType type, Shape sampleShape) const;

 private:
  data::Source source_;
  std::int64_t samples_;
  bool isInput_ = false;
  std::string place_;
  std::function<std::int64_t(std::int64_t)> numberOf_;
};

/// The selected samples of an array that is ragged, or else of one that has an axis of just these
/// lengths.
std::optional<data::Ragged> findSequences(const Dataset& data, const std::string& name,
                                          const data::Spans& lengths);

/// Names the inputs that one loss adds to a model, apart from all its tensors.
struct InputNames {
  const ModelGraph* model;
  /// Among the losses.
  std::size_t index;

  std::string operator()(std::string_view role) const;
};

/// The batch without its padding.
inline data::Batch unpadded(const data::Batch& batch) {
  return {batch.samples, std::ssize(batch.samples), 1, batch.draw, batch.lengths};
}

}  // namespace abele::train
