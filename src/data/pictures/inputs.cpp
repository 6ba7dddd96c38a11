#include "data/pictures/inputs.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <random>
#include <type_traits>

#include "core/element_types.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"
#include "runtime/ranks/cores.hpp"

namespace abele::data {
namespace {

const std::vector<double> imageNetMean = {0.485, 0.456, 0.406};
const std::vector<double> imageNetDeviation = {0.229, 0.224, 0.225};

/// A random crop keeps at least this much of the area, and stretches by at most this factor.
constexpr double leastArea = 0.5;
constexpr double mostStretch = 4.0 / 3;

/// Numbers from 0 to 1 that depend on nothing but the draw and the sample.
class Dice {
 public:
  Dice(Draw draw, std::uint64_t sample) {
    std::seed_seq seeds = {draw.seed, draw.seed >> 32, draw.epoch, sample, sample >> 32};
    seeds.generate(words_.begin(), words_.end());
  }

  double roll() { return std::ldexp(words_.at(used_++), -32); }

 private:
  std::array<std::uint32_t, 8> words_{};
  std::size_t used_ = 0;
};

/// What torchvision's Resize and then CenterCrop leave, with their rounding.
Box centreOf(const Picture& picture, const PictureFormat& format) {
  const auto [height, width] = format.resize;
  const Extent scaled = picture.height * width <= picture.width * height
                            ? Extent{height, height * picture.width / picture.height}
                            : Extent{width * picture.height / picture.width, width};
  const auto along = [&](int axis, std::int64_t stored) {
    const double step = static_cast<double>(stored) / static_cast<double>(scaled[axis]);
    const double margin = std::nearbyint(static_cast<double>(scaled[axis] - format.size[axis]) / 2);
    return std::pair(margin * step, static_cast<double>(format.size[axis]) * step);
  };
  const auto [top, tall] = along(0, picture.height);
  const auto [left, wide] = along(1, picture.width);
  return {top, left, tall, wide};
}

Box randomPartOf(const Picture& picture, const Extent& size, Dice& dice) {
  const auto height = static_cast<double>(picture.height);
  const auto width = static_cast<double>(picture.width);
  const double aspect = static_cast<double>(size[1]) / static_cast<double>(size[0]);
  const double area = leastArea + (1 - leastArea) * dice.roll();
  const double stretch = std::pow(mostStretch, dice.roll() - 0.5);
  const double side = std::min(height, width / aspect) * std::sqrt(area);
  Box box{.height = std::min(side / stretch, height),
          .width = std::min(side * aspect * stretch, width)};
  box.top = (height - box.height) * dice.roll();
  box.left = (width - box.width) * dice.roll();
  return box;
}

template <class Element>
struct Encoder {
  Pictures pictures;
  PictureFormat format;
  bool flip;
  bool crop;

  void encode(std::int64_t sample, std::optional<Draw> draw, Element* out) const {
    Picture picture = withChannels(pictures.read(sample), format.channels());
    const auto [height, width] = format.size;
    std::optional<Dice> dice;
    if (draw && (flip || crop)) dice.emplace(*draw, sample);
    const bool mirrors = dice && dice->roll() < 0.5 && flip;
    const bool crops = dice && crop;
    if (crops || picture.height != height || picture.width != width ||
        format.resize != format.size) {
      const Box box = crops ? randomPartOf(picture, format.size, *dice) : centreOf(picture, format);
      picture = resized(picture, box, height, width, format.interpolation);
    }

    const std::int64_t channels = picture.channels;
    const std::int64_t step = format.channelsLast ? channels : 1;
    for (std::int64_t c = 0; c < channels; ++c) {
      const auto mean = static_cast<float>(format.mean[c]);
      const auto deviation = static_cast<float>(format.deviation[c]);
      // Dividing by 255 and back again would round.
      const bool scales =
          std::is_same_v<Element, float> && (mean != 0 || format.deviation[c] != byteDeviation);
      for (std::int64_t y = 0; y < height; ++y) {
        const std::uint8_t* from = picture.at(y, 0) + c;
        Element* to = out + y * width * step + c * (format.channelsLast ? 1 : height * width);
        for (std::int64_t x = 0; x < width; ++x) {
          const float pixel = from[(mirrors ? width - 1 - x : x) * channels];
          to[x * step] = scales ? (pixel / 255 - mean) / deviation : pixel;
        }
      }
    }
  }

  Array operator()(Indices samples, std::optional<Draw> draw) const {
    const std::int64_t count = std::ssize(samples);
    const std::int64_t size = elementCount(format.sampleShape());
    const Array inputs(dataTypeOf<Element>(), {count, size});
    // Pictures that are already decoded are not worth a thread.
    shareAmong(pictures.shape ? 1 : decoderCount(), count, [&](std::int64_t i) {
      encode(samples[i], draw, inputs.data<Element>() + i * size);
    });
    return inputs;
  }
};

Extent extentOf(const std::vector<std::int64_t>& sides) {
  require(sides.size() <= 2, "a size of pictures is one side, or a height and a width, and not {}",
          sides);
  return {sides.front(), sides.back()};
}

/// With sizes of 0 where neither the input nor the pictures have one.
PictureFormat formatFor(const OnnxValue& input, const Pictures& pictures,
                        const DataOptions& options) {
  Shape declared;
  for (const OnnxDimension& each : input.shape.value_or(std::vector<OnnxDimension>())) {
    declared.push_back(std::max<std::int64_t>(each.size.value_or(0), 0));
  }
  auto [height, width, channels] = pictures.shape.value_or(std::array<std::int64_t, 3>{0, 0, 3});
  const auto take = [&](std::int64_t& size, std::size_t axis) {
    if (declared[axis] > 0) size = declared[axis];
  };
  const bool channelsLast =
      declared.size() == 4 && !isChannelCount(declared[1]) && isChannelCount(declared[3]);
  if (declared.size() == 4) {
    take(channels, channelsLast ? 3 : 1);
    take(height, channelsLast ? 1 : 2);
    take(width, channelsLast ? 2 : 3);
  } else if (declared.size() == 3) {
    channels = 1;
    take(height, 1);
    take(width, 2);
  } else if (declared.size() == 2) {
    const Extent size =
        options.imageSize.empty() ? Extent{height, width} : extentOf(options.imageSize);
    if (declared[1] > 0 && declared[1] == elementCount({size[0], size[1]})) channels = 1;
  }
  require(isChannelCount(channels),
          "pictures have 1 or 3 channels, and the model's input '{}' has {}", input.name, channels);
  const bool normalises = channels == 3 && input.type != DataType::UINT8;
  return {.size = {height, width},
          .resize = {height, width},
          .channelsLast = channelsLast,
          .mean = normalises ? imageNetMean : std::vector(channels, 0.0),
          .deviation = normalises ? imageNetDeviation : std::vector(channels, 1.0)};
}

}  // namespace

std::string_view firstPictureOption(const DataOptions& options) {
  if (!options.imageSize.empty()) return "--image-size";
  if (!options.resize.empty()) return "--resize";
  if (options.interpolation) return "--interpolation";
  if (!options.mean.empty()) return "--mean";
  if (!options.deviation.empty()) return "--std";
  if (options.flip) return "--flip";
  return options.crop ? "--crop" : "";
}

std::int64_t decoderCount() { return std::clamp<std::int64_t>(ranks::usableCores() / 4, 1, 8); }

void shareAmong(std::int64_t workers, std::int64_t count,
                const std::function<void(std::int64_t)>& work) {
  const auto share = [&](std::int64_t first) {
    for (std::int64_t i = first; i < count; i += workers) work(i);
  };
  std::vector<std::future<void>> others;
  for (std::int64_t i = 1; i < std::min(workers, count); ++i)
    others.push_back(std::async(std::launch::async, share, i));
  share(0);
  for (std::future<void>& other : others) other.get();
}

std::optional<Pictures> picturesIn(const Source& array,
                                   const std::optional<PictureFormat>& format) {
  Shape shape = array.shape();
  if (array.type() != DataType::UINT8 || elementCount(shape) == 0) return std::nullopt;
  if (shape.size() == 2 && format && shape[1] == elementCount(format->sampleShape())) {
    shape = concatenated({shape[0]}, format->sampleShape());
  }
  if (shape.size() == 3) shape.push_back(1);
  if (shape.size() != 4) return std::nullopt;
  const bool planar = format && shape == concatenated({shape[0]}, format->sampleShape())
                          ? !format->channelsLast
                          : isChannelCount(shape[1]) && !isChannelCount(shape[3]);
  if (planar) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  if (!isChannelCount(shape[3])) return std::nullopt;

  const auto read = [array, shape, planar](std::int64_t index) {
    const Array stored = array.read({&index, 1});
    const std::uint8_t* from = stored.data<std::uint8_t>();
    Picture picture(shape[1], shape[2], shape[3]);
    if (!planar || picture.channels == 1) {
      std::copy_n(from, stored.size(), picture.bytes.begin());
      return picture;
    }
    for (std::int64_t c = 0; c < picture.channels; ++c) {
      for (std::int64_t i = c; i < stored.size(); i += picture.channels) picture.bytes[i] = *from++;
    }
    return picture;
  };
  return Pictures{shape[0], read, {{shape[1], shape[2], shape[3]}}, array.memoryHeld()};
}

PictureFormat chooseFormat(const Pictures& pictures, const DataOptions& options,
                           const std::optional<PictureFormat>& recorded, const OnnxValue& input) {
  PictureFormat format = recorded ? *recorded : formatFor(input, pictures, options);
  if (!options.imageSize.empty() && extentOf(options.imageSize) != format.size) {
    format.resize = format.size = extentOf(options.imageSize);
  }
  require(!options.imageSize.empty() || (format.size[0] > 0 && format.size[1] > 0),
          "the model's input '{}' leaves the size of pictures open; give --image-size", input.name);
  if (!options.resize.empty()) format.resize = extentOf(options.resize);
  format.interpolation = options.interpolation.value_or(format.interpolation);
  const auto set = [](std::vector<double>& values, const std::vector<double>& given) {
    require(given.size() <= 1 || given.size() == values.size(),
            "the model takes pictures of {} channels, so their mean or std cannot be {}",
            values.size(), given);
    for (std::size_t c = 0; c < values.size() && !given.empty(); ++c)
      values[c] = given[c % given.size()];
  };
  require(input.type != DataType::UINT8 || (options.mean.empty() && options.deviation.empty()),
          "--mean and --std make floats, and the model's input '{}' takes pixels as bytes",
          input.name);
  set(format.mean, options.mean);
  set(format.deviation, options.deviation);
  format.check();
  return format;
}

Source inputsOf(const Pictures& pictures, const PictureFormat& format, const DataOptions& options,
                bool asBytes) {
  const auto sourceOf = [&]<class Element>(Element) {
    return Source(dataTypeOf<Element>(), concatenated({pictures.count}, format.sampleShape()),
                  Encoder<Element>{pictures, format, options.flip, options.crop}, pictures.memory);
  };
  return asBytes ? sourceOf(std::uint8_t{}) : sourceOf(float{});
}

}  // namespace abele::data
