#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "abele/dataset.hpp"
#include "abele/onnx_model.hpp"
#include "data/source.hpp"

namespace abele::data {

/// The samples of one step.
struct Batch {
  std::span<const std::int64_t> samples;
  /// How many the model runs on. Copies of the first sample fill the rest.
  std::int64_t size;
  /// The model runs this many times, on equal parts of those.
  std::int64_t microBatches = 1;
  /// Present in training, where the data may be augmented.
  std::optional<Draw> draw;

  std::int64_t microSize() const { return size / microBatches; }
};

/// The shape of `size` samples, given that of one. A sample may have several rows.
Shape batchShape(Shape sampleShape, std::int64_t size);

/// An array of the data, as the model wants it.
struct Feed {
  std::string name;
  DataType type;
  Shape sampleShape;
  /// Still in the data's type, which may be much smaller.
  Source source;

  Array gather(const Batch& batch) const;
};

/// A data set, checked against a model's inputs.
struct Samples {
  Samples(const Dataset& data, const std::vector<OnnxValue>& inputs);

  /// Any thread may call this.
  Arrays gather(const Batch& batch) const;

  /// What errors call a sample: its place in the file, or in the data before any split.
  std::int64_t numberOf(std::int64_t sample) const;

  std::int64_t count = 0;
  /// The batch size that the inputs declare, unless they leave it open.
  std::optional<std::int64_t> declaredBatch;
  std::vector<Feed> feeds;

 private:
  Dataset data_;
};

/// Reads an array whole. If there is none, throws an error that ends in `reason`.
Array findArray(const Dataset& data, const std::string& name, std::string_view reason);
/// What errors call an array.
std::string placeOf(const Dataset& data, const std::string& name);

}  // namespace abele::data
