#include "data/pictures/scale.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/shape.hpp"
#include "data/pictures/inputs.hpp"

namespace abele::data {
namespace {

/// Fewer numbers in a row are more likely a table's.
constexpr std::int64_t leastFlatPicture = 16;

bool isFlatSquare(std::int64_t size) {
  const auto isSquareOf = [&](std::int64_t channels) {
    const std::int64_t side = std::llround(std::sqrt(size / channels));
    return side >= 8 && channels * side * side == size;
  };
  return isSquareOf(1) || isSquareOf(3);
}

}  // namespace

std::optional<PixelScale> pixelScaleOf(const Source& array) {
  constexpr std::int64_t enoughValues = 1 << 14;
  constexpr std::int64_t enoughRows = 64;
  // In levels of 255, what rounding to the array's type may have done.
  const double slack = sizeOf(array.type()) == 2 ? 0.07 : 0.001;
  bool areBytes = true;
  bool areFractions = true;
  const std::int64_t rows = std::min(array.rowCount(), enoughRows);
  for (std::int64_t row = 0, seen = 0; row < rows && seen < enoughValues; ++row) {
    const Array values = array.read({&row, 1}).as(DataType::FLOAT);
    for (const double x : std::span(values.data<float>(), values.size())) {
      areBytes &= 0 <= x && x <= 255 && x == std::floor(x);
      areFractions &= 0 <= x && x <= 1 && std::abs(255 * x - std::round(255 * x)) < slack;
      if (!areBytes && !areFractions) return PixelScale::Unknown;
    }
    // A black or white picture tells nothing.
    if (areBytes != areFractions) seen += values.size();
  }
  if (areBytes && areFractions) return std::nullopt;
  return areBytes ? PixelScale::Bytes : PixelScale::Fractions;
}

PixelScale pixelScaleOf(const PictureFormat& format) {
  const auto all = [](const std::vector<double>& values, double value) {
    return std::ranges::count(values, value) == std::ssize(values);
  };
  if (!all(format.mean, 0)) return PixelScale::Unknown;
  if (all(format.deviation, byteDeviation)) return PixelScale::Bytes;
  return all(format.deviation, 1) ? PixelScale::Fractions : PixelScale::Unknown;
}

bool isShapedAsPicture(const Shape& sample) {
  return sample.size() == 2 ||
         (sample.size() == 3 && (isChannelCount(sample.front()) || isChannelCount(sample.back())));
}

std::optional<TrainedArray> trainedArrayOf(const Source& array,
                                           std::optional<TrainedArray> before) {
  const Shape sample(array.shape().begin() + 1, array.shape().end());
  const bool isFlat = sample.size() == 1;
  if (isFlat ? sample.front() < leastFlatPicture : !isShapedAsPicture(sample)) return before;
  const std::optional<PixelScale> found =
      array.type() == DataType::UINT8 ? PixelScale::Bytes : pixelScaleOf(array);
  const PixelScale scale = found.value_or(before ? before->pixels : PixelScale::Unknown);
  if (isFlat && scale == PixelScale::Unknown && !isFlatSquare(sample.front())) return std::nullopt;
  return TrainedArray{scale, sample};
}

Source fractionsOf(const Source& bytes) {
  const auto reader = [bytes](Indices rows, std::optional<Draw>) {
    Array values = bytes.read(rows).as(DataType::FLOAT);
    for (float& value : std::span(values.data<float>(), values.size())) value /= 255;
    return values;
  };
  return {DataType::FLOAT, bytes.shape(), reader, bytes.memoryHeld()};
}

}  // namespace abele::data
