// How data becomes a model's input, as the model's metadata records it. docs/data.md gives the
// format, which later versions of Abele must go on reading.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abele/dataset.hpp"
#include "abele/onnx_model.hpp"
#include "data/tables/column.hpp"

namespace abele::data {

/// A quantity gives one input, (value - mean) / deviation. A column of texts gives one for each
/// category, of which the cell's is 1 and the others are 0.
struct Feature {
  std::string name;
  ColumnKind kind = ColumnKind::Number;
  double mean = 0;
  double deviation = 1;
  /// The value that a missing quantity takes.
  double fill = 0;
  /// Whether a second input follows, which is 1 where the quantity is missing.
  bool marksGaps = false;
  /// Of dates, if training had to settle it.
  std::optional<DateOrder> dateOrder;
  /// The empty one is for a missing text.
  std::vector<std::string> categories;

  std::int64_t width() const;
};

struct TableFormat {
  std::vector<Feature> features;
  std::vector<std::string> targets;
  std::vector<std::string> ignored;

  std::int64_t width() const;
};

/// A height and a width.
using Extent = std::array<std::int64_t, 2>;

struct PictureFormat {
  Extent size;
  /// A picture is scaled to cover this, and then `size` is cut from its centre.
  Extent resize;
  bool channelsLast = false;
  /// One for each channel, for pixels from 0 to 1.
  std::vector<double> mean;
  std::vector<double> deviation;
  Interpolation interpolation = Interpolation::Bilinear;

  std::int64_t channels() const { return std::ssize(mean); }
  Shape sampleShape() const;
  /// Throws if no picture can be brought to this form.
  void check() const;
};

/// What an array held: pixels from 0 to 255, those divided by 255, or other numbers.
enum class PixelScale { Bytes, Fractions, Unknown };

/// An array that could have been pictures, and that training fed to the model as it was.
struct TrainedArray {
  PixelScale pixels;
  /// Of one sample.
  Shape shape;
};

struct Preprocessing {
  /// What the model was trained with, which says what its outputs mean.
  std::string loss;
  std::vector<std::string> classes;
  std::optional<TableFormat> table;
  std::optional<PictureFormat> pictures;
  std::optional<TrainedArray> array;
};

inline constexpr const char* preprocessingKey = "abele.data";

/// Empty if the model records none. Throws if the record is malformed, or of a later version.
Preprocessing preprocessingOf(const OnnxModel& model);
/// A model gets no record that would say nothing but that its loss is cross-entropy.
OnnxModel withPreprocessing(OnnxModel model, const Preprocessing& preprocessing);

}  // namespace abele::data
