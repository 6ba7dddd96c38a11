#include "train/losses/labels.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "data/contents.hpp"
#include "train/steps/finite_data.hpp"

namespace abele::train {
namespace {

data::Source asFed(const data::Feed& feed, std::int64_t samples) {
  const Shape shape = feed.shapeFor(samples);
  const bool keepsRows = feed.axis == 0 && shape.front() == feed.source.rowCount();
  return {feed.type, keepsRows ? shape : feed.source.shape(),
          [feed](data::Indices rows, std::optional<data::Draw> draw) {
            return feed.source.read(rows, 1, draw).as(feed.type);
          }};
}

}  // namespace

Labels::Labels(const Dataset& data, const data::Samples& samples, const OutputLayout& output,
               const std::string& name, std::string_view reason)
    : samples_(samples.count),
      place_(data::placeOf(data, name)),
      numberOf_(std::bind_front(&data::Samples::numberOf, samples)) {
  const auto input = std::ranges::find(samples.feeds, name, &data::Feed::name);
  const Dataset::Contents& contents = data.contents();
  isInput_ =
      input != samples.feeds.end() && input->axis && !input->padding && name != data::labelsArray;
  if (isInput_) {
    source_ = asFed(*input, samples_);
  } else if (contents.sources.contains(name) && output.axis == 0 && output.runs == 1) {
    // One-hot labels need never be in memory all at once.
    source_ = contents.selected(contents.sources.at(name));
  } else {
    source_ = data::Source(output.samplesFirst(data::findArray(data, name, reason), samples_));
  }
}

Labels::Labels(const Dataset& data, const data::Samples& samples, const data::Ragged& array,
               const std::string& name)
    : samples_(array.spans.rowCount()),
      place_(data::placeOf(data, name)),
      numberOf_([samples, spans = array.spans](std::int64_t position) {
        return samples.numberOf(spans.sampleOf(position));
      }) {
  require(samples_ > 0, "the samples of {} are all empty", place_);
  source_ = data::Source(array.positions.whole().reshaped(
      concatenated({samples_}, array.shapeFor(array.positions, 1))));
}

data::Source Labels::bySample() const {
  if (source_.rowCount() > 0 && source_.rowCount() % samples_ == 0) return source_;
  return data::Source(source_.whole().reshaped({samples_, elementCount(shape()) / samples_}));
}

data::Feed Labels::feed(std::string name, DataType type, Shape sampleShape) const {
  data::Source rows = source_;
  if (!isInput_) {
    rows = data::Source(source_.whole().reshaped({samples_, elementCount(sampleShape)}));
    requireFiniteLabels(rows.whole(), samples_, place_, numberOf_);
  }
  rows.requireConvertible(type, place_);
  return {std::move(name), type, std::move(sampleShape), rows};
}

std::optional<data::Ragged> findSequences(const Dataset& data, const std::string& name,
                                          const data::Spans& lengths) {
  const Dataset::Contents& contents = data.contents();
  if (contents.ragged.contains(name)) return contents.selected(contents.ragged.at(name));
  if (!contents.sources.contains(name)) return std::nullopt;
  const data::Source rows = contents.selected(contents.sources.at(name));
  if (rows.rowCount() != lengths.count() ||
      lengths.rowCount() != lengths.count() * lengths.longest())
    return std::nullopt;
  const auto axis = std::find(rows.shape().begin() + 1, rows.shape().end(), lengths.longest());
  if (axis == rows.shape().end()) return std::nullopt;
  return data::Ragged::of(rows, axis - rows.shape().begin() - 1);
}

std::string InputNames::operator()(std::string_view role) const {
  return model->unusedName(index == 0 ? fmt::format("loss/{}", role)
                                      : fmt::format("loss/{}/{}", index, role));
}

}  // namespace abele::train
