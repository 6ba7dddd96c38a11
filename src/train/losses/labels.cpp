#include "train/losses/labels.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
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
  isInput_ = input != samples.feeds.end() && input->axis && name != data::labelsArray;
  if (isInput_) {
    source_ = asFed(*input, samples_);
  } else if (contents.sources.contains(name) && output.axis == 0 && output.runs == 1) {
    // One-hot labels need never be in memory all at once.
    source_ = contents.selected(contents.sources.at(name));
  } else {
    source_ = data::Source(output.samplesFirst(data::findArray(data, name, reason), samples_));
  }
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

std::string InputNames::operator()(std::string_view role) const {
  return model->unusedName(index == 0 ? fmt::format("loss/{}", role)
                                      : fmt::format("loss/{}/{}", index, role));
}

}  // namespace abele::train
