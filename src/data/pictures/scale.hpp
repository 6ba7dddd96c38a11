// How the numbers in an array stand to the pixels of pictures.

#pragma once

#include <optional>

#include "data/preprocessing.hpp"
#include "data/source.hpp"

namespace abele::data {

/// Judges by the first rows. Absent if they hold only 0 and 1, which suit any scale.
std::optional<PixelScale> pixelScaleOf(const Source& array);
/// Unknown unless the format leaves pixels from 0 to 255, or from 0 to 1.
PixelScale pixelScaleOf(const PictureFormat& format);

/// Whether a sample of this shape could be a picture.
bool isShapedAsPicture(const Shape& sample);
/// What to record of an array that training takes as it is, given what was recorded before.
std::optional<TrainedArray> trainedArrayOf(const Source& array, std::optional<TrainedArray> before);

/// An array of bytes, divided by 255.
Source fractionsOf(const Source& bytes);

}  // namespace abele::data
