#include "data/ragged_feeds.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "data/contents.hpp"
#include "data/masks.hpp"
#include "graph/onnx/names.hpp"

namespace abele::data {
namespace {

struct FittedShape {
  Shape shape;
  std::int64_t lengthAxis = 0;
};

/// A sample has the input's axes but that of the samples, and may lack those of size 1.
std::optional<FittedShape> fitToInput(const std::vector<OnnxDimension>& declared,
                                      std::int64_t samplesAxis, const Ragged& array) {
  const Shape sample = array.shapeFor(array.positions, array.spans.longest());
  std::int64_t missing = std::ssize(declared) - 1 - std::ssize(sample);
  if (missing < 0 || samplesAxis >= std::ssize(declared)) return std::nullopt;
  FittedShape fitted;
  std::int64_t next = 0;
  for (std::int64_t axis = 0; axis < std::ssize(declared); ++axis) {
    const std::optional<std::int64_t>& size = declared[axis].size;
    if (axis == samplesAxis) {
      fitted.shape.push_back(array.spans.count());
    } else if (missing > 0 && size == 1) {
      fitted.shape.push_back(1);
      --missing;
    } else if (next == array.axis) {
      fitted.lengthAxis = axis;
      fitted.shape.push_back(sample[next++]);
    } else if (next < std::ssize(sample) && size.value_or(sample[next]) == sample[next]) {
      fitted.shape.push_back(sample[next++]);
    } else {
      return std::nullopt;
    }
  }
  return fitted;
}

std::int64_t numberInData(const Dataset& data, std::int64_t sample) {
  return data.contents().selection ? (*data.contents().selection)[sample] : sample;
}

}  // namespace

Feed raggedFeedFor(const OnnxValue& input, SampleAxis axis, const Dataset& data,
                   std::vector<Length>& lengths) {
  const Ragged array = data.contents().selected(data.contents().ragged.at(input.name));
  const std::string place = placeOf(data, input.name);
  require(axis.has_value(), "{} is a list of samples, so the input needs an axis for them", place);
  const std::vector<OnnxDimension> declared =
      input.shape.value_or(std::vector<OnnxDimension>(array.positions.shape().size() + 1));
  const std::optional<FittedShape> fitted = fitToInput(declared, *axis, array);
  require(fitted.has_value(),
          "the longest sample of {} has the shape {}, but the model's input is {}, with samples on "
          "axis {}",
          place, array.shapeFor(array.positions, array.spans.longest()), toString(declared), *axis);

  const auto& [fixed, symbol] = declared[fitted->lengthAxis];
  for (std::int64_t sample = 0; fixed && sample < array.spans.count(); ++sample) {
    require(array.spans.lengthOf(sample) <= *fixed,
            "sample {} of {} has a length of {}, and the model's input is fixed at {}; cut it, or "
            "export the model with a dynamic length",
            numberInData(data, sample), place, array.spans.lengthOf(sample), *fixed);
  }
  auto length = std::ranges::find_if(lengths, [&, size = fixed](const Length& each) {
    return each.spans == array.spans && each.fixed == size;
  });
  const Length own{array.spans, input.name, place, symbol, fixed, array.guide};
  if (length == lengths.end()) {
    length = lengths.insert(length, own);
  } else if (isMask(length->input)) {
    *length = own;
  }
  return {input.name,
          input.type == DataType::UNDEFINED ? array.positions.type() : input.type,
          fitted->shape,
          array.positions,
          axis,
          place,
          Padding{array, fitted->lengthAxis, static_cast<std::size_t>(length - lengths.begin())}};
}

void settleLengths(std::vector<Length>& lengths, const std::vector<Feed>& feeds,
                   const std::vector<OnnxValue>& inputs, const Dataset& data) {
  for (Length& length : lengths) {
    if (std::ranges::count(inputs, length.guide, &OnnxValue::name) == 0) length.guide.clear();
  }
  for (const Length& length : lengths) {
    for (const Length& other : lengths) {
      // Two sequences may share the name of an axis, if each has a mask of its own.
      const bool isStrayMask = isMask(length.input) && other.guide.empty();
      if (&other != &length && (isStrayMask || (length.sharesAxisWith(other) &&
                                                (length.guide.empty() || isMask(length.input)))))
        requireSameLengths(length.spans, other.spans, length.place, "'" + other.input + "'", data);
    }
    for (std::size_t i = 0; i < inputs.size() && !length.symbol.empty(); ++i) {
      require(feeds[i].padding || !inputs[i].shape ||
                  std::ranges::count(*inputs[i].shape, length.symbol, &OnnxDimension::symbol) == 0,
              "{} is a list of samples and '{}' is one array, but both have the axis '{}'; give "
              "both as lists, without padding",
              length.place, inputs[i].name, length.symbol);
    }
  }
}

void requireSameLengths(const Spans& given, const Spans& wanted, const std::string& place,
                        const std::string& others, const Dataset& data) {
  require(given.count() == wanted.count(), "{} has {} samples, and {} has {}", place, given.count(),
          others, wanted.count());
  for (std::int64_t sample = 0; sample < given.count(); ++sample) {
    require(given.lengthOf(sample) == wanted.lengthOf(sample),
            "sample {} has a length of {} in {}, but of {} in {}", numberInData(data, sample),
            given.lengthOf(sample), place, wanted.lengthOf(sample), others);
  }
}

}  // namespace abele::data
