#include "data/samples.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/shape.hpp"
#include "core/wording.hpp"
#include "data/contents.hpp"
#include "graph/onnx/names.hpp"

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
  const auto names = std::views::keys(sources);
  const std::string contents = sources.empty() ? "no arrays"
                               : sources.contains("")
                                   ? "an array without a name"
                                   : cited(std::vector<std::string>(names.begin(), names.end()));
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

std::optional<std::int64_t> declaredRows(const OnnxValue& input) {
  return input.shape ? input.shape->front().size : std::nullopt;
}

}  // namespace

Shape batchShape(Shape sampleShape, std::int64_t size) {
  sampleShape.front() = elementCount({sampleShape.front(), size});
  return sampleShape;
}

Array Feed::gather(const Batch& batch) const {
  if (elementCount(sampleShape) == 0) return {type, batchShape(sampleShape, batch.size)};
  if (batch.size > std::ssize(batch.samples)) {
    const double bytesEach = static_cast<double>(elementCount(sampleShape)) * sizeOf(type);
    requireMemory((bytesEach + bytesPerSample) * static_cast<double>(batch.size),
                  fmt::format("a batch of {} for the input '{}'", batch.size, name));
  }
  std::vector<std::int64_t> samples(batch.samples.begin(), batch.samples.end());
  samples.resize(batch.size, samples.front());
  const std::int64_t rowSize = elementCount(source.shape()) / source.rowCount();
  return source.read(samples, elementCount(sampleShape) / rowSize, batch.draw)
      .reshaped(batchShape(sampleShape, batch.size))
      .as(type);
}

Samples::Samples(const Dataset& data, const std::vector<OnnxValue>& inputs) : data_(data) {
  require(!inputs.empty(), "the model reads no input, so there is nothing to feed the data to");
  const Dataset::Contents& contents = data.contents();
  const bool unnamed = inputs.size() == 1 && contents.sources.contains("");
  const auto arrayFor = [&](const std::string& input) { return unnamed ? "" : input; };
  for (const OnnxValue& input : inputs) {
    const std::string name = arrayFor(input.name);
    const std::string place = placeOf(data, name);
    const Source source = findSource(data, name, "which is an input of the model");
    const Shape shape = source.rowCount() > 0 ? shapeFor(input, source.shape(), place) : Shape{0};
    require(shape.front() > 0, "{} has the shape {}, and so no samples", place, source.shape());
    const Source& whole = contents.sources.at(name);
    require(!contents.selection || contents.divides(whole),
            "{} cannot be divided, since {} has {} rows and other arrays have {}",
            data.description(), cited(input.name), whole.rowCount(), contents.total());
    const DataType type = input.type == DataType::UNDEFINED ? source.type() : input.type;
    // Until the samples are counted, the shape is that of all of them.
    feeds.push_back({.name = input.name, .type = type, .sampleShape = shape, .source = source});
  }
  requireConsistentSymbols(inputs, feeds, data);

  // The shortest array has a row for each sample. Others may have several, as flat tokens do.
  const auto rowsOf = [](const Feed& feed) { return feed.sampleShape.front(); };
  const Feed& shortest = *std::ranges::min_element(feeds, {}, rowsOf);
  count = rowsOf(shortest);
  const auto isEmpty = [](const Feed& feed) { return elementCount(feed.sampleShape) == 0; };
  require(count <= mostEmptySamples || !std::ranges::all_of(feeds, isEmpty),
          "the {} samples of {} are all empty", count, data.description());
  requireMemory(bytesPerSample * static_cast<double>(count),
                fmt::format("ordering the {} samples of {}", count, data.description()));
  if (const auto rows = declaredRows(inputs[&shortest - feeds.data()]); rows > 0) {
    declaredBatch = rows;
  }
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    Feed& feed = feeds[i];
    const std::int64_t rows = rowsOf(feed);
    const std::int64_t rowsPerSample = feed.sampleShape.front() /= count;
    const std::optional<std::int64_t> declared = declaredRows(inputs[i]);
    require(rowsPerSample * count == rows &&
                (!declared || !declaredBatch ||
                 *declared == elementCount({rowsPerSample, *declaredBatch})),
            "in {}, '{}' has {} rows and '{}' has {}, so they do not hold the same samples",
            data.description(), shortest.name, count, feed.name, rows);
    const std::string place = placeOf(data, arrayFor(feed.name));
    require(feed.source.rowCount() % count == 0,
            "{} has the shape {}, but there are {} samples, which belong on the first axis", place,
            feed.source.shape(), count);
    feed.source.requireConvertible(feed.type, place);
  }
}

Arrays Samples::gather(const Batch& batch) const {
  Arrays arrays;
  for (const Feed& feed : feeds) arrays[feed.name] = feed.gather(batch);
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
