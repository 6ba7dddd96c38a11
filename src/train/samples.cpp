#include "train/samples.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/error.hpp"
#include "train/conversion.hpp"

namespace abele::train {
namespace {

std::string toString(const std::vector<OnnxDimension>& shape) {
  std::vector<std::string> parts;
  parts.reserve(shape.size());
  for (const auto& [size, symbol] : shape) {
    parts.push_back(size ? std::to_string(*size) : symbol.empty() ? "?" : symbol);
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

/// The array in the input's rank. A flat input also takes a column, or a row for each sample.
Array shapedFor(const OnnxValue& input, const Array& array, const std::string& place) {
  if (!input.shape) return array;
  const std::vector<OnnxDimension>& declared = *input.shape;
  require(!declared.empty(), "the model's input '{}' is a scalar, and has no axis for samples",
          input.name);
  const Array shaped =
      declared.size() == 1 && array.shape().size() == 2 ? array.reshaped({array.size()}) : array;
  const auto fits = [](const OnnxDimension& dimension, std::int64_t size) {
    return dimension.size.value_or(size) == size;
  };
  require(std::equal(declared.begin() + 1, declared.end(), shaped.shape().begin() + 1,
                     shaped.shape().end(), fits),
          "{} has the shape {}, but the model's input is {}, with samples on the first axis", place,
          array.shape(), toString(declared));
  return shaped;
}

/// A symbol must mean one size in all inputs.
void requireConsistentSymbols(const std::vector<OnnxValue>& inputs, const std::vector<Feed>& feeds,
                              const Dataset& data) {
  std::map<std::string, std::pair<std::int64_t, std::string>> firstUses;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (std::size_t axis = 0; inputs[i].shape && axis < inputs[i].shape->size(); ++axis) {
      const std::string& symbol = (*inputs[i].shape)[axis].symbol;
      if (symbol.empty()) continue;
      const std::int64_t size = feeds[i].values.shape()[axis];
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
  const Array gathered(values.type(), batchShape(sampleShape, batch.size));
  const std::size_t width = gathered.byteSize() / batch.size;
  for (std::int64_t i = 0; i < batch.size; ++i) {
    const std::int64_t sample = batch.samples[i < std::ssize(batch.samples) ? i : 0];
    std::copy_n(values.bytes() + sample * width, width, gathered.bytes() + i * width);
  }
  return gathered.as(type);
}

Samples::Samples(const Dataset& data, const std::vector<OnnxValue>& inputs) {
  require(!inputs.empty(), "the model reads no input, so there is nothing to feed the data to");
  const bool unnamed = inputs.size() == 1 && data.arrays().contains("");
  for (const OnnxValue& input : inputs) {
    const std::string name = unnamed ? "" : input.name;
    const std::string place = placeOf(data, name);
    const Array& array = findArray(data, name, "which is an input of the model");
    require(!array.shape().empty() && array.size() > 0, "{} has the shape {}, and so no samples",
            place, array.shape());
    const DataType type = input.type == DataType::UNDEFINED ? array.type() : input.type;
    feeds.push_back({.name = input.name, .type = type, .values = shapedFor(input, array, place)});
    requireConvertible(array, type, place);
  }
  requireConsistentSymbols(inputs, feeds, data);

  // The shortest array has a row for each sample. Others may have several, as flat tokens do.
  const auto rowsOf = [](const Feed& feed) { return feed.values.shape().front(); };
  const Feed& shortest = *std::ranges::min_element(feeds, {}, rowsOf);
  count = rowsOf(shortest);
  if (const auto rows = declaredRows(inputs[&shortest - feeds.data()]); rows > 0) {
    declaredBatch = rows;
  }
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    Feed& feed = feeds[i];
    feed.sampleShape = feed.values.shape();
    const std::int64_t rowsPerSample = feed.sampleShape.front() /= count;
    const std::optional<std::int64_t> declared = declaredRows(inputs[i]);
    require(rowsPerSample * count == rowsOf(feed) &&
                (!declared || !declaredBatch || *declared == rowsPerSample * *declaredBatch),
            "in {}, '{}' has {} rows and '{}' has {}, so they do not hold the same samples",
            data.description(), shortest.name, count, feed.name, rowsOf(feed));
  }
}

Arrays Samples::gather(const Batch& batch) const {
  Arrays arrays;
  for (const Feed& feed : feeds) arrays[feed.name] = feed.gather(batch);
  return arrays;
}

const Array& findArray(const Dataset& data, const std::string& name, std::string_view reason) {
  const Arrays& arrays = data.arrays();
  if (const auto found = arrays.find(name); found != arrays.end()) return found->second;
  const std::string contents =
      arrays.empty()        ? "no arrays"
      : arrays.contains("") ? "an array without a name"
                            : fmt::format("'{}'", fmt::join(std::views::keys(arrays), "', '"));
  fail("{} has no array named '{}', {}; it has {}", data.description(), name, reason, contents);
}

std::string placeOf(const Dataset& data, const std::string& name) {
  return name.empty() ? data.description() : fmt::format("'{}' in {}", name, data.description());
}

}  // namespace abele::train
