#include "data/pictures/picture.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/error.hpp"

namespace abele::data {
namespace {

constexpr std::int64_t mostPixels = 1 << 27;
constexpr std::int64_t longestSide = 1 << 16;
/// Weights are fixed-point numbers, so that a byte times a weight fits in 31 bits.
constexpr int weightBits = 22;

/// The pixels along an axis that make one of the result.
struct Taps {
  std::int64_t first;
  std::vector<std::int32_t> weights;

  std::int64_t end() const { return first + std::ssize(weights); }
};

/// The weight of a pixel, by its distance from a new pixel's centre.
struct Filter {
  double radius;
  double (*weightAt)(double distance);
};

double triangleAt(double x) { return std::max(1 - x, 0.0); }

/// Keys's cubic with a = -1/2, also known as Catmull and Rom's.
double cubicAt(double x) {
  if (x >= 2) return 0;
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (x - 1) * (x - 2) * (x - 2);
}

/// The filter widens as the picture shrinks.
std::vector<Taps> tapsAlong(const Filter& filter, std::int64_t size, double start, double length,
                            std::int64_t count) {
  const double step = length / static_cast<double>(count);
  const double unit = std::max(step, 1.0);
  const double reach = filter.radius * unit;
  std::vector<Taps> all(count);
  std::vector<double> heights;
  for (std::int64_t i = 0; i < count; ++i) {
    const double centre = start + (static_cast<double>(i) + 0.5) * step;
    all[i].first = std::clamp<std::int64_t>(std::llround(centre - reach), 0, size - 1);
    const auto end = std::clamp<std::int64_t>(std::llround(centre + reach), all[i].first + 1, size);
    heights.clear();
    for (std::int64_t at = all[i].first; at < end; ++at) {
      heights.push_back(filter.weightAt(std::abs(static_cast<double>(at) + 0.5 - centre) / unit));
    }
    const double sum = std::accumulate(heights.begin(), heights.end(), 0.0);
    for (const double height : heights) {
      all[i].weights.push_back(
          static_cast<std::int32_t>(std::lround(height / sum * (1 << weightBits))));
    }
  }
  return all;
}

/// Makes `count` neighbouring bytes, each from those that lie `stride` apart.
void blend(const std::uint8_t* from, std::int64_t stride, const Taps& taps, std::int64_t count,
           std::uint8_t* to) {
  const std::int32_t* weights = taps.weights.data();
  const std::int64_t length = std::ssize(taps.weights);
  for (std::int64_t i = 0; i < count; ++i) {
    std::int32_t sum = 1 << (weightBits - 1);
    for (std::int64_t k = 0; k < length; ++k) sum += weights[k] * from[k * stride + i];
    to[i] = std::clamp(sum >> weightBits, 0, 255);
  }
}

}  // namespace

Picture::Picture(std::int64_t height, std::int64_t width, std::int64_t channels)
    : height(height), width(width), channels(channels) {
  requirePictureSize(height, width);
  bytes.resize(height * width * channels);
}

void requirePictureSize(std::int64_t height, std::int64_t width) {
  const auto [shorter, longer] = std::minmax(height, width);
  require(shorter >= 1 && longer <= longestSide && height * width <= mostPixels,
          "a picture may have from 1 to {} pixels on a side and {} in all, and not {} x {}",
          longestSide, mostPixels, height, width);
}

Picture withChannels(Picture picture, std::int64_t channels) {
  if (picture.channels == channels) return picture;
  Picture result(picture.height, picture.width, channels);
  const bool isGrey = picture.channels <= 2;
  const std::uint8_t* from = picture.bytes.data();
  std::uint8_t* to = result.bytes.data();
  for (std::int64_t i = 0; i < picture.height * picture.width; ++i, from += picture.channels) {
    const int opacity = picture.channels % 2 == 0 ? from[picture.channels - 1] : 255;
    std::array<int, 3> colour{};
    for (int c = 0; c < 3; ++c) {
      colour[c] = (from[isGrey ? 0 : c] * opacity + 255 * (255 - opacity) + 127) / 255;
    }
    if (channels == 3) {
      to = std::ranges::copy(colour, to).out;
    } else {  // The luma of ITU-R BT.601.
      *to++ = (19595 * colour[0] + 38470 * colour[1] + 7471 * colour[2] + (1 << 15)) >> 16;
    }
  }
  return result;
}

Picture upright(Picture picture, int orientation) {
  if (orientation < 2 || orientation > 8) return picture;
  const bool transposes = orientation >= 5;
  const bool lastRowFirst =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool lastColumnFirst = orientation == 2 || orientation == 3 || orientation >= 7;
  Picture result(transposes ? picture.width : picture.height,
                 transposes ? picture.height : picture.width, picture.channels);
  for (std::int64_t y = 0; y < picture.height; ++y) {
    const std::int64_t row = lastRowFirst ? picture.height - 1 - y : y;
    for (std::int64_t x = 0; x < picture.width; ++x) {
      const std::int64_t column = lastColumnFirst ? picture.width - 1 - x : x;
      std::copy_n(picture.at(row, column), picture.channels,
                  transposes ? result.at(x, y) : result.at(y, x));
    }
  }
  return result;
}

Picture resized(const Picture& picture, const Box& box, std::int64_t height, std::int64_t width,
                Interpolation interpolation) {
  const Filter filter =
      interpolation == Interpolation::Bicubic ? Filter{2, cubicAt} : Filter{1, triangleAt};
  const std::vector<Taps> across = tapsAlong(filter, picture.width, box.left, box.width, width);
  const std::vector<Taps> down = tapsAlong(filter, picture.height, box.top, box.height, height);
  const std::int64_t top = down.front().first;
  const std::int64_t channels = picture.channels;

  Picture narrow(down.back().end() - top, width, channels);
  for (std::int64_t y = 0; y < narrow.height; ++y) {
    for (std::int64_t x = 0; x < width; ++x) {
      blend(picture.at(top + y, across[x].first), channels, across[x], channels, narrow.at(y, x));
    }
  }
  Picture result(height, width, channels);
  for (std::int64_t y = 0; y < height; ++y) {
    blend(narrow.at(down[y].first - top, 0), width * channels, down[y], width * channels,
          result.at(y, 0));
  }
  return result;
}

}  // namespace abele::data
