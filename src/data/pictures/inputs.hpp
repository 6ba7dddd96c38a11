// From pictures to a model's input.

#pragma once

#include <functional>
#include <optional>

#include "abele/dataset.hpp"
#include "data/pictures/picture.hpp"
#include "data/preprocessing.hpp"
#include "data/source.hpp"

namespace abele::data {

struct Pictures {
  std::int64_t count;
  /// Any thread may call it.
  std::function<Picture(std::int64_t index)> read;
  /// The height, width and channels, if all have the same.
  std::optional<std::array<std::int64_t, 3>> shape;
  /// What reading them holds.
  std::size_t memory = 0;
};

/// The flag of an option for pictures that is set, or nothing.
std::string_view firstPictureOption(const DataOptions& options);

/// How many pictures are decoded at once.
std::int64_t decoderCount();
/// Calls `work` with each index below `count`, on that many threads.
void shareAmong(std::int64_t workers, std::int64_t count,
                const std::function<void(std::int64_t)>& work);

/// The std that undoes the division by 255, and so leaves pixels from 0 to 255.
inline constexpr double byteDeviation = 1.0 / 255;

constexpr bool isChannelCount(std::int64_t size) { return size == 1 || size == 3; }

/// The pictures in an array of bytes: [N, H, W], [N, C, H, W] or [N, H, W, C]. Flat rows must have
/// the format's size and layout. Absent for any other array.
std::optional<Pictures> picturesIn(const Source& array, const std::optional<PictureFormat>& format);

/// What the options say, or else the model's record, or else its input.
PictureFormat chooseFormat(const Pictures& pictures, const DataOptions& options,
                           const std::optional<PictureFormat>& recorded, const OnnxValue& input);

/// FLOAT, or with `asBytes` the pixels as they are. A draw brings the options' augmentation.
Source inputsOf(const Pictures& pictures, const PictureFormat& format, const DataOptions& options,
                bool asBytes = false);

}  // namespace abele::data
