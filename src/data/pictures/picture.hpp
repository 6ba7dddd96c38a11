#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "abele/dataset.hpp"

namespace abele::data {

/// Rows of pixels, each of one byte for grey or of three for red, green and blue.
struct Picture {
  Picture(std::int64_t height, std::int64_t width, std::int64_t channels);

  std::uint8_t* at(std::int64_t y, std::int64_t x) { return &bytes[(y * width + x) * channels]; }
  const std::uint8_t* at(std::int64_t y, std::int64_t x) const {
    return &bytes[(y * width + x) * channels];
  }

  std::int64_t height;
  std::int64_t width;
  std::int64_t channels;
  std::vector<std::uint8_t> bytes;
};

/// Throws unless there are from 1 to 2^16 pixels on a side, and at most 2^27 in all.
void requirePictureSize(std::int64_t height, std::int64_t width);

/// Converts to grey or to colour. With 2 or 4 channels the last is opacity, and white lies behind.
Picture withChannels(Picture picture, std::int64_t channels);

/// Turns and mirrors a picture that is stored in this EXIF orientation.
Picture upright(Picture picture, int orientation);

/// A part of a picture, in pixels, whose edges may lie within them.
struct Box {
  double top;
  double left;
  double height;
  double width;
};

/// Scales a part of a picture with antialiasing, as Pillow does.
Picture resized(const Picture& picture, const Box& box, std::int64_t height, std::int64_t width,
                Interpolation interpolation);

}  // namespace abele::data
