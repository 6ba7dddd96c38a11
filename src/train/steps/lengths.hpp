// How a network's outputs follow the lengths of ragged samples.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/masks.hpp"
#include "train/steps/batching.hpp"

namespace abele::train {

data::PaddingHints paddingHintsIn(const ModelGraph& model);

/// Numbers the axes whose sizes differ among samples: first the Lengths of the inputs, and then
/// the axes of the outputs that follow those. Batch::lengths has a size for each.
class Lengths {
 public:
  /// The network is expanded for a few other lengths, to see which axes change.
  Lengths(const Network& network, const Samples& samples, const Batching& batching);

  struct OutputAxis {
    /// In OutputLayout::single, and in the sample's type that a loss sees.
    std::int64_t axis;
    std::int64_t sampleAxis;
    /// Among all lengths.
    std::size_t index;
    /// The input's length that it follows, and by how much it exceeds that if it is by a constant.
    std::size_t follows;
    std::optional<std::int64_t> excess;
    /// The network runs at one length only, so all that is known is that the sizes are equal.
    bool isGuess = false;
  };

  bool isRagged() const { return !samples_.lengths.empty(); }
  const std::vector<OutputAxis>& axesOf(const std::string& output) const {
    return axes_.at(output);
  }
  /// Whether an output has the positions of this input's length and of another along one axis, so
  /// that padding would lie between them.
  bool isJoined(std::size_t length) const { return joined_.contains(length); }

  /// For a batch of these samples.
  Shape padded(data::Indices samples) const;
  /// The most that any batch could have.
  Shape longest() const { return completed(samples_.longest()); }
  /// Without any padding.
  Shape own(std::int64_t sample) const;
  /// Those of the outputs behind those of the inputs.
  Shape completed(Shape lengths) const;
  /// Each sample's own size for one length.
  data::Spans spansOf(std::size_t index) const;
  /// An index of which these are the spans. One of an output is preferred.
  std::optional<std::size_t> find(const data::Spans& spans) const;

  OutputLayout layoutOf(const std::string& output, const Shape& lengths) const;
  /// Whether sampleOf cuts the output to each sample's own length.
  bool cuts(const std::string& output) const;
  /// The result of the sample at one place of a batch that was `padded`, at its `own` lengths.
  Array sampleOf(const std::string& output, const Array& values, const Shape& padded,
                 std::int64_t place, const Shape& own) const;

 private:
  /// Of one sample's output. Empty if the network refuses these lengths.
  Shape outputShape(const std::string& output, const Shape& lengths) const;
  /// The axis that is guessed may as well hold the classes, if it is a sample's only one.
  bool isDoubtful(const std::string& output, const OutputAxis& axis) const;
  void follow(const std::string& output, std::size_t length);
  void add(const std::string& output, OutputAxis axis);

  Network network_;
  data::SampleLayout samples_;
  std::int64_t size_;
  std::map<std::string, OutputLayout> layouts_;
  std::map<std::string, std::vector<OutputAxis>> axes_;
  std::set<std::size_t> joined_;
  std::size_t count_;
};

}  // namespace abele::train
