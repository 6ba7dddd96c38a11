#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "abele/dataset.hpp"
#include "abele/onnx_model.hpp"
#include "data/ragged.hpp"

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
  /// What ragged samples are padded to, for each of the layout's lengths and then for any others.
  Shape lengths = {};

  std::int64_t microSize() const { return size / microBatches; }
};

/// The shape of `size` samples, given that of one. A sample may have several rows.
Shape batchShape(Shape sampleShape, std::int64_t size, std::int64_t axis = 0);

/// None for an input that has no samples, and is given whole to every batch.
using SampleAxis = std::optional<std::int64_t>;
/// By input. One that is not listed has its samples on axis 0.
using SampleAxes = std::map<std::string, SampleAxis>;

/// The first axis whose name says that it holds the samples.
SampleAxis namedSampleAxis(const OnnxValue& input);
/// Whether the input leaves the size of an axis open, beside that of the samples.
bool hasOpenLength(const OnnxValue& input);

/// An axis along which the samples differ, and which one or more inputs have.
struct Length {
  Spans spans;
  /// The first of those inputs, what errors call its array, and the name of its axis.
  std::string input;
  std::string place;
  std::string symbol;
  /// The size of that axis, if the model takes no other.
  std::optional<std::int64_t> fixed;
  /// The input that tells the model which positions are padding, if there is one.
  std::string guide;

  /// Then the two are padded alike.
  bool sharesAxisWith(const Length& other) const {
    return !symbol.empty() && symbol == other.symbol;
  }
};

/// How a feed pads its samples. Its source has a row for each position.
struct Padding {
  Sequences sequences;
  /// Of the feed's shape, which has the longest length there.
  std::int64_t axis;
  /// Among a batch's lengths.
  std::size_t index;
};

/// An array of the data, as the model wants it.
struct Feed {
  std::string name;
  DataType type;
  Shape sampleShape;
  /// Still in the data's type, which may be much smaller.
  Source source;
  SampleAxis axis = 0;
  /// What errors call the array.
  std::string place = {};
  std::optional<Padding> padding = std::nullopt;

  Shape shapeFor(std::int64_t size) const {
    return axis ? batchShape(sampleShape, size, *axis) : sampleShape;
  }
  Shape sampleShapeAt(const Shape& lengths) const;
  /// The arrays of the micro-batches, one behind the other along the first axis.
  Array gather(const Batch& batch) const;
};

/// How the shapes of a data set divide into samples for a model's inputs. No values are read.
struct SampleLayout {
  SampleLayout(const Dataset& data, const std::vector<OnnxValue>& inputs, const SampleAxes& axes);

  /// Whether no input has an axis of samples, so that all the data counts as one.
  bool isOneSample() const;

  /// What a batch of these samples is padded to, and the most that any is.
  Shape lengthsFor(Indices samples) const;
  Shape longest() const;
  /// As it would be if those were the longest.
  SampleLayout withLengths(const Shape& sizes) const;

  std::int64_t count = 1;
  /// The batch size that the inputs declare, unless they leave it open.
  std::optional<std::int64_t> declaredBatch;
  std::vector<Feed> feeds;
  /// Empty unless the data is ragged.
  std::vector<Length> lengths;
};

/// A data set, checked against a model's inputs. The feeds' sources have the samples first.
struct Samples : SampleLayout {
  Samples(const Dataset& data, const std::vector<OnnxValue>& inputs, const SampleAxes& axes = {});

  /// Any thread may call this. A batch that has no lengths is padded to its longest sample.
  Arrays gather(const Batch& batch) const;

  /// What errors call a sample: its place in the file, or in the data before any split.
  std::int64_t numberOf(std::int64_t sample) const;

 private:
  Dataset data_;
};

/// Reads an array whole. If there is none, throws an error that ends in `reason`.
Array findArray(const Dataset& data, const std::string& name, std::string_view reason);
/// What errors call an array.
std::string placeOf(const Dataset& data, const std::string& name);

}  // namespace abele::data
