#include "data/samples.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/shape.hpp"
#include "core/wording.hpp"
#include "data/contents.hpp"
#include "data/ragged_feeds.hpp"
#include "data/text.hpp"
#include "graph/onnx/names.hpp"
#include "poplar/internals.hpp"

namespace abele::data {
namespace {

/// Its place in the order of an epoch, and in a batch.
constexpr double bytesPerSample = 16;
/// A file of a few bytes could claim any number of samples that have no elements.
constexpr std::int64_t mostEmptySamples = 1 << 12;

Shape withoutOnes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// The data's shape as the input sees it. Samples may be flat on one side only, or lack axes of
/// size 1. A flat input also takes a column, or a row for each sample.
Shape shapeFor(const OnnxValue& input, const Shape& given, const std::string& place) {
  if (!input.shape) return given;
  const std::vector<OnnxDimension>& declared = *input.shape;
  require(!declared.empty(), "the model's input '{}' is a scalar, and has no axis for samples",
          input.name);
  if (declared.size() == 1 && given.size() == 2) return {elementCount(given)};
  const auto fits = [](const OnnxDimension& dimension, std::int64_t size) {
    return dimension.size.value_or(size) == size;
  };
  if (std::equal(declared.begin() + 1, declared.end(), given.begin() + 1, given.end(), fits)) {
    return given;
  }

  Shape sample;
  for (const OnnxDimension& dimension : declared | std::views::drop(1)) {
    sample.push_back(dimension.size.value_or(0));
  }
  const Shape has = withoutOnes({given.begin() + 1, given.end()});
  const Shape wants = withoutOnes(sample);
  require(elementCount(has) == elementCount(wants) &&
              (has == wants || given.size() == 2 || declared.size() == 2),
          "{} has the shape {}, but the model's input is {}, with samples on the first axis", place,
          given, toString(declared));
  return concatenated({given.front()}, sample);
}

Source findSource(const Dataset& data, const std::string& name, std::string_view reason) {
  const auto& sources = data.contents().sources;
  if (const auto found = sources.find(name); found != sources.end()) {
    return data.contents().selected(found->second);
  }
  const auto& refusals = data.contents().refusals;
  if (const auto found = refusals.find(name); found != refusals.end()) throw Error(found->second);
  require(!data.contents().has(name),
          "{} has samples of different lengths, and the model has one shape for all of them there",
          placeOf(data, name));
  std::vector<std::string> names;
  std::ranges::copy(std::views::keys(sources), std::back_inserter(names));
  std::ranges::copy(std::views::keys(data.contents().ragged), std::back_inserter(names));
  const std::string contents = names.empty()             ? "no arrays"
                               : data.contents().has("") ? "an array without a name"
                                                         : cited(names);
  fail("{} has no array named '{}', {}; it has {}", data.description(), name, reason, contents);
}

/// A symbol must mean one size in all inputs.
void requireConsistentSymbols(const std::vector<OnnxValue>& inputs, const std::vector<Feed>& feeds,
                              const Dataset& data) {
  std::map<std::string, std::pair<std::int64_t, std::string>> firstUses;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (std::size_t axis = 0; inputs[i].shape && axis < inputs[i].shape->size(); ++axis) {
      const std::string& symbol = (*inputs[i].shape)[axis].symbol;
      if (symbol.empty()) continue;
      const std::int64_t size = feeds[i].sampleShape[axis];
      const auto& [firstSize, firstInput] =
          firstUses.try_emplace(symbol, size, inputs[i].name).first->second;
      require(size == firstSize, "in {}, the dimension '{}' is {} in '{}' but {} in '{}'",
              data.description(), symbol, firstSize, firstInput, size, inputs[i].name);
    }
  }
}

/// For an input whose samples are not first, the data must have the very shape.
void requireShape(const OnnxValue& input, SampleAxis axis, const Shape& given,
                  const std::string& place) {
  require(axis.value_or(0) < std::ssize(given), "{} has the shape {}, and so no axis {}", place,
          given, axis.value_or(0));
  if (!input.shape) return;
  bool fits = input.shape->size() == given.size();
  for (std::int64_t i = 0; fits && i < std::ssize(given); ++i)
    fits = i == axis || (*input.shape)[i].size.value_or(given[i]) == given[i];
  require(fits, "{} has the shape {}, but the model's input is {}", place, given,
          toString(*input.shape));
}

std::string arrayFor(const std::string& input, const Dataset& data, std::size_t inputCount) {
  return inputCount == 1 && data.contents().sources.contains("") ? "" : input;
}

/// Until the samples are counted, its shape is that of all of them.
Feed feedFor(const OnnxValue& input, SampleAxis axis, const Dataset& data,
             const std::string& name) {
  const Dataset::Contents& contents = data.contents();
  const std::string place = placeOf(data, name);
  Source source = findSource(data, name, "which is an input of the model");
  const Source& whole = contents.sources.at(name);
  if (axis != 0) {
    source = whole;
    requireShape(input, axis, source.shape(), place);
  }
  const Shape shape = axis != 0               ? source.shape()
                      : source.rowCount() > 0 ? shapeFor(input, source.shape(), place)
                                              : Shape{0};
  require(!axis || shape[*axis] > 0, "{} has the shape {}, and so no samples", place,
          source.shape());
  if (axis == 0 && contents.selection && !contents.divides(whole)) {
    fail("{} cannot be divided, since {} has {} rows and other arrays have {}", data.description(),
         cited(input.name), whole.rowCount(), contents.total());
  }
  return {input.name, input.type == DataType::UNDEFINED ? source.type() : input.type,
          shape,      source,
          axis,       place};
}

}  // namespace

Shape batchShape(Shape sampleShape, std::int64_t size, std::int64_t axis) {
  sampleShape[axis] = elementCount({sampleShape[axis], size});
  return sampleShape;
}

SampleAxis namedSampleAxis(const OnnxValue& input) {
  for (std::int64_t axis = 0; input.shape && axis < std::ssize(*input.shape); ++axis) {
    const std::string name = lowerCase((*input.shape)[axis].symbol);
    // "N" may also count points or steps, so it tells only in front.
    if (name.find("batch") != std::string::npos || name == "b" || (name == "n" && axis == 0))
      return axis;
  }
  return std::nullopt;
}

bool hasOpenLength(const OnnxValue& input) {
  for (std::int64_t axis = 0; input.shape && axis < std::ssize(*input.shape); ++axis) {
    if (!(*input.shape)[axis].size && axis != namedSampleAxis(input).value_or(0)) return true;
  }
  return false;
}

Shape Feed::sampleShapeAt(const Shape& lengths) const {
  Shape shape = sampleShape;
  if (padding) shape[padding->axis] = lengths[padding->index];
  return shape;
}

Array Feed::gather(const Batch& batch) const {
  const Shape each = sampleShapeAt(batch.lengths);
  const Shape shape =
      batchShape(axis ? batchShape(each, batch.microSize(), *axis) : each, batch.microBatches);
  if (elementCount(each) == 0) return {type, shape};
  if (!axis)
    return source.read(Shape(batch.microBatches, 0), source.rowCount()).reshaped(shape).as(type);
  if (batch.size > std::ssize(batch.samples)) {
    const double bytesEach = static_cast<double>(elementCount(each)) * sizeOf(type);
    requireMemory((bytesEach + bytesPerSample) * static_cast<double>(batch.size),
                  fmt::format("a batch of {} for the input '{}'", batch.size, name));
  }
  std::vector<std::int64_t> samples(batch.samples.begin(), batch.samples.end());
  samples.resize(batch.size, samples.empty() ? 0 : samples.front());
  Array rows;
  if (padding) {
    rows =
        padding->sequences.padded(source, samples, each[padding->axis], type)
            .reshaped(batchShape(pick(each, movingAxis(std::ssize(each), *axis, 0)), batch.size));
  } else {
    const std::int64_t rowSize = elementCount(source.shape()) / source.rowCount();
    rows = source.read(samples, elementCount(each) / rowSize, batch.draw);
  }
  if (*axis > 0) {
    Shape parts = concatenated({batch.microBatches}, rows.shape());
    parts[1] /= batch.microBatches;
    rows = permuted(rows.reshaped(parts), movingAxis(std::ssize(parts), 1, *axis + 1));
  }
  return rows.reshaped(shape).as(type);
}

SampleLayout::SampleLayout(const Dataset& data, const std::vector<OnnxValue>& inputs,
                           const SampleAxes& axes) {
  require(!inputs.empty(), "the model reads no input, so there is nothing to feed the data to");
  for (const OnnxValue& input : inputs) {
    const SampleAxis axis = axes.contains(input.name) ? axes.at(input.name) : 0;
    feeds.push_back(data.contents().ragged.contains(input.name)
                        ? raggedFeedFor(input, axis, data, lengths)
                        : feedFor(input, axis, data, arrayFor(input.name, data, inputs.size())));
  }
  if (!lengths.empty()) {
    settleLengths(lengths, feeds, inputs, data);
    *this = withLengths(longest());
  }
  requireConsistentSymbols(inputs, feeds, data);
  if (isOneSample()) {
    declaredBatch = 1;
    return;
  }

  // The shortest array has a row for each sample. Others may have several, as flat tokens do.
  const auto rowsOf = [](const Feed& feed) {
    return feed.axis ? feed.sampleShape[*feed.axis] : std::numeric_limits<std::int64_t>::max();
  };
  const auto declaredRows = [&](const Feed& feed) {
    const OnnxValue& input = inputs[&feed - feeds.data()];
    return input.shape && feed.axis ? (*input.shape)[*feed.axis].size : std::nullopt;
  };
  const Feed& shortest = *std::ranges::min_element(feeds, {}, rowsOf);
  count = rowsOf(shortest);
  const auto isEmpty = [](const Feed& feed) { return elementCount(feed.sampleShape) == 0; };
  require(count <= mostEmptySamples || !std::ranges::all_of(feeds, isEmpty),
          "the {} samples of {} are all empty", count, data.description());
  requireMemory(bytesPerSample * static_cast<double>(count),
                fmt::format("ordering the {} samples of {}", count, data.description()));
  if (const auto rows = declaredRows(shortest); rows > 0) declaredBatch = rows;
  for (Feed& feed : feeds) {
    if (!feed.axis) continue;
    const std::int64_t rows = rowsOf(feed);
    const std::int64_t rowsPerSample = feed.sampleShape[*feed.axis] /= count;
    const std::optional<std::int64_t> declared = declaredRows(feed);
    require(rowsPerSample * count == rows && (!feed.padding || rowsPerSample == 1) &&
                (!declared || !declaredBatch ||
                 *declared == elementCount({rowsPerSample, *declaredBatch})),
            "in {}, '{}' has {} rows and '{}' has {}, so they do not hold the same samples; if an "
            "input has them on another axis, or has none, give --sample-axis",
            data.description(), shortest.name, count, feed.name, rows);
    require(feed.axis != 0 || feed.padding || feed.source.rowCount() % count == 0,
            "{} has the shape {}, but there are {} samples, which belong on the first axis",
            feed.place, feed.source.shape(), count);
  }
}

bool SampleLayout::isOneSample() const {
  return std::ranges::none_of(feeds, [](const Feed& feed) { return feed.axis.has_value(); });
}

Shape SampleLayout::lengthsFor(Indices samples) const {
  Shape sizes(lengths.size(), 1);
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    for (const Length& other : lengths) {
      if (&other != &lengths[i] && !other.sharesAxisWith(lengths[i])) continue;
      for (const std::int64_t sample : samples)
        sizes[i] = std::max(sizes[i], other.spans.lengthOf(sample));
    }
    sizes[i] = lengths[i].fixed.value_or(sizes[i]);
  }
  return sizes;
}

Shape SampleLayout::longest() const {
  return lengths.empty() ? Shape() : lengthsFor(axisRange(0, lengths.front().spans.count()));
}

SampleLayout SampleLayout::withLengths(const Shape& sizes) const {
  SampleLayout changed = *this;
  for (Feed& feed : changed.feeds) feed.sampleShape = feed.sampleShapeAt(sizes);
  return changed;
}

Samples::Samples(const Dataset& data, const std::vector<OnnxValue>& inputs, const SampleAxes& axes)
    : SampleLayout(data, inputs, axes), data_(data) {
  const auto isLater = [](const Feed& feed) { return feed.axis > 0 && !feed.padding; };
  require(!data.contents().selection || (!isOneSample() && std::ranges::none_of(feeds, isLater)),
          "{} cannot be divided, since the model does not take samples on the first axis; give "
          "each part as data of its own",
          data.description());
  for (Feed& feed : feeds) {
    feed.source.requireConvertible(feed.type, feed.place);
    if (!isLater(feed)) continue;
    const Axes order = movingAxis(std::ssize(feed.sampleShape), feed.axis.value_or(0), 0);
    feed.source = Source(permuted(feed.source.whole(), order));
  }
}

Arrays Samples::gather(const Batch& batch) const {
  Batch padded = batch;
  if (batch.lengths.empty()) padded.lengths = lengthsFor(batch.samples);
  Arrays arrays;
  for (const Feed& feed : feeds) arrays[feed.name] = feed.gather(padded);
  return arrays;
}

std::int64_t Samples::numberOf(std::int64_t sample) const {
  const auto& selection = data_.contents().selection;
  if (!selection) return sample;
  const std::int64_t each = count / data_.size();
  return (*selection)[sample / each] * each + sample % each;
}

Array findArray(const Dataset& data, const std::string& name, std::string_view reason) {
  return findSource(data, name, reason).whole();
}

std::string placeOf(const Dataset& data, const std::string& name) {
  return name.empty() ? data.description() : fmt::format("'{}' in {}", name, data.description());
}

}  // namespace abele::data
