// Operators that change the sizes of axes, by picking or by interpolation.

#include <algorithm>
#include <cmath>

#include "core/limits.hpp"
#include "graph/ir/evaluate.hpp"
#include "graph/ir/extent.hpp"
#include "graph/ir/unrolling.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

/// For tables that are worked out on import, each entry of which is then held a few times.
void requireRoomForEntries(double count) {
  requireMemory(4 * sizeof(double) * count, "the table of what each entry is taken from");
}

/// A constant that runs along one axis of x.
template <class T>
Value alongAxis(Value x, std::int64_t axis, const std::vector<T>& values, DataType type) {
  Shape shape(x.rank(), 1);
  shape[axis] = std::ssize(values);
  return constant(x.graph(), Array::of(shape, values).as(type));
}

Value entriesAt(Value x, std::int64_t axis, const Shape& indices) {
  return take(x, alongAxis(x, axis, indices, DataType::INT64), axis);
}

/// One axis of a Resize.
struct Stretch {
  std::int64_t axis;
  std::int64_t from;
  std::int64_t to;
  double scale;
  /// The part of the input that it shows, as fractions.
  double begin = 0;
  double end = 1;
};

std::vector<double> scalesOf(const Node& n) {
  if (n.has("height_scale")) return {1, 1, n.real("height_scale"), n.real("width_scale")};
  return n.reals("scales", std::vector<double>());
}

bool crops(const Node& n) {
  return n.text("coordinate_transformation_mode", "") == "tf_crop_and_resize";
}

std::int64_t resized(const Node& n, std::int64_t axis, double to) {
  const Shape& shape = n.input().shape();
  require(to == shape[axis] || (shape[axis] > 0 && 1 <= to && to < 0x1p31),
          "axis {} of {} cannot be resized to {}", axis, shape, to);
  return static_cast<std::int64_t>(to);
}

void keepAspectRatio(const Node& n, std::vector<Stretch>& stretches) {
  const std::string policy =
      n.oneOf("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}, "stretch");
  if (policy == "stretch") return;
  const auto [least, most] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& stretch : stretches) {
    stretch.scale = (policy == "not_larger" ? least : most).scale;
    stretch.to = resized(n, stretch.axis, std::round(stretch.scale * stretch.from));
  }
}

std::vector<Stretch> stretchesOf(const Node& n) {
  const Value x = n.input();
  const Axes axes = normaliseAxes(n.ints("axes", axisRange(0, x.rank())), x.rank());
  const std::vector<double> scales = scalesOf(n);
  const Shape sizes = n.ints("sizes", Shape());
  require(scales.size() + sizes.size() == axes.size() && (scales.empty() || sizes.empty()),
          "it needs either a scale or a size for each of the axes {}, but has {} and {}", axes,
          scales, sizes);
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t from = x.shape()[axes[i]];
    // The scales are floats, and so is their product with the size.
    const double to = sizes.empty() ? std::floor(static_cast<float>(from * scales[i])) : sizes[i];
    const double scale = from == 0 ? 1 : sizes.empty() ? scales[i] : to / from;
    stretches.push_back({axes[i], from, resized(n, axes[i], to), scale});
  }
  if (!sizes.empty()) keepAspectRatio(n, stretches);
  if (crops(n)) {
    require(
        n.input(1) && n.input(1)->isConstant() && n.input(1).size() == 2 * std::ssize(axes),
        "its 'roi' must be known before the model runs, with two entries for each of the axes {}",
        axes);
    const std::vector<double> roi = evaluate(n.input(1))[0].toVector<double>();
    for (std::size_t i = 0; i < axes.size(); ++i) {
      stretches[i].begin = roi[i];
      stretches[i].end = roi[axes.size() + i];
    }
  }
  std::erase_if(stretches,
                [](const Stretch& s) { return s.scale == 1 && s.begin == 0 && s.end == 1; });
  return stretches;
}

bool isBeforeOpset11(const Node& n) { return n.opset() < 11 || n.op().opid.type == "Upsample"; }

/// Where entry i of the output lies in the input.
double coordinateOf(const Node& n, const Stretch& stretch, std::int64_t i) {
  const std::string mode =
      n.text("coordinate_transformation_mode", isBeforeOpset11(n) ? "asymmetric" : "half_pixel");
  // A scale such as 0.6 is only a float, and its error must not push a whole coordinate below
  // itself.
  const auto unscaled = [&](double position) {
    return static_cast<float>(position / stretch.scale);
  };
  const double centred = unscaled(i + 0.5) - 0.5;
  if (mode == "half_pixel") return centred;
  if (mode == "half_pixel_symmetric")
    return centred + (stretch.from - stretch.to / stretch.scale) / 2;
  if (mode == "pytorch_half_pixel") return stretch.to > 1 ? centred : 0;
  if (mode == "tf_half_pixel_for_nn") return centred + 0.5;
  if (mode == "asymmetric") return unscaled(i);
  require(mode == "align_corners" || crops(n), "there is no 'coordinate_transformation_mode' {}",
          mode);
  const double last = stretch.from - 1.0;
  if (stretch.to == 1) return crops(n) ? last * (stretch.begin + stretch.end) / 2 : 0;
  return last * stretch.begin + i * last * (stretch.end - stretch.begin) / (stretch.to - 1.0);
}

double nearestTo(const Node& n, const Stretch& stretch, double coordinate) {
  const char* old = stretch.scale < 1 ? "ceil" : "floor";
  const std::string mode = n.text("nearest_mode", isBeforeOpset11(n) ? old : "round_prefer_floor");
  if (mode == "floor") return std::floor(coordinate);
  if (mode == "ceil") return std::ceil(coordinate);
  if (mode == "round_prefer_ceil") return std::floor(coordinate + 0.5);
  require(mode == "round_prefer_floor", "there is no 'nearest_mode' {}", mode);
  return std::ceil(coordinate - 0.5);
}

std::int64_t inside(const Stretch& stretch, double position) {
  // A NaN, from a region of interest that is not finite, counts as 0.
  return position > 0 ? static_cast<std::int64_t>(std::min(position, stretch.from - 1.0)) : 0;
}

Value nearest(const Node& n, Value x, const Stretch& stretch) {
  Shape indices;
  for (std::int64_t i = 0; i < stretch.to; ++i) {
    indices.push_back(inside(stretch, nearestTo(n, stretch, coordinateOf(n, stretch, i))));
  }
  return entriesAt(x, stretch.axis, indices);
}

/// Keys' cubic convolution kernel.
double cubic(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * a : 0;
}

/// A weighted sum of the entries around each coordinate. Antialiasing widens the kernel.
Value interpolated(const Node& n, Value x, const Stretch& stretch, bool isCubic) {
  const double narrowing = n.flag("antialias") ? std::min(stretch.scale, 1.0) : 1;
  const double reach = (isCubic ? 2 : 1) / narrowing;
  const double a = n.real("cubic_coeff_a", -0.75);
  const bool onlyInside = n.flag("exclude_outside");
  const auto taps = static_cast<std::size_t>(std::ceil(2 * reach));
  requireRoomForSteps(taps);
  requireRoomForEntries(1.0 * taps * stretch.to);
  std::vector<Shape> indices(taps);
  std::vector<std::vector<double>> weights(taps);
  for (std::int64_t i = 0; i < stretch.to; ++i) {
    const double coordinate = coordinateOf(n, stretch, i);
    double total = 0;
    for (std::size_t tap = 0; tap < taps; ++tap) {
      const double position = std::floor(coordinate - reach) + 1 + tap;
      const double distance = std::abs(position - coordinate) * narrowing;
      const double weight = isCubic ? cubic(distance, a) : std::max(1 - distance, 0.0);
      const bool counts =
          indices[tap].emplace_back(inside(stretch, position)) == position || !onlyInside;
      total += weights[tap].emplace_back(counts ? weight : 0);
    }
    for (std::vector<double>& ofTap : weights) ofTap.back() /= total == 0 ? 1 : total;
  }
  Values terms;
  for (std::size_t tap = 0; tap < taps; ++tap) {
    terms.push_back(entriesAt(x, stretch.axis, indices[tap]) *
                    alongAxis(x, stretch.axis, weights[tap], x.type()));
  }
  return sumOf(terms);
}

/// Fills the entries that a crop takes from beyond the input.
Value extrapolated(const Node& n, Value x, const Stretch& stretch) {
  Shape isOutside;
  for (std::int64_t i = 0; i < stretch.to; ++i) {
    const double coordinate = coordinateOf(n, stretch, i);
    isOutside.push_back(coordinate < 0 || coordinate > stretch.from - 1 ? 1 : 0);
  }
  return where(alongAxis(x, stretch.axis, isOutside, DataType::BOOL),
               n.real("extrapolation_value", 0), x);
}

Value resize(const Node& n) {
  const std::string mode = n.text("mode", "nearest");
  require(mode == "nearest" || mode == "linear" || mode == "bilinear" || mode == "cubic",
          "'mode' must be nearest, linear or cubic, but is {}", mode);
  require(!extentOf(n.input()) || n.ints("sizes", Shape()).empty(),
          "it needs 'scales' for '{}', whose size is known only at run time", n.input()->id);
  const DataType type = n.input().type();
  const bool rounds = mode != "nearest" && !isFloat(type);
  Value x = rounds ? cast(n.input(), DataType::DOUBLE) : n.input();
  for (const Stretch& stretch : stretchesOf(n)) {
    require(!isLiveAlong(x, {stretch.axis}),
            "axis {} cannot be resized, since its size is known only at run time", stretch.axis);
    requireRoomForEntries(stretch.to);
    x = mode == "nearest" ? nearest(n, x, stretch)
                          : interpolated(n, widen(x), stretch, mode == "cubic");
    if (crops(n)) x = extrapolated(n, x, stretch);
  }
  return rounds ? quantizedFrom(cast(round(x), type), x) : cast(x, type);
}

Value subsample(const Node& n) {
  const Value x = n.input();
  const Shape strides = n.ints("strides");
  require(
      std::ssize(strides) <= x.rank() && std::ranges::all_of(strides, [](auto s) { return s > 0; }),
      "'strides' {} must be positive, with at most one for each axis of {}", strides, x.shape());
  const Shape ends = x.sizes(0, std::ssize(strides));
  return stridedSlice(x,
                      {{"starts", Shape(strides.size(), 0)}, {"ends", ends}, {"steps", strides}});
}

}  // namespace

Operators resampling() {
  return takingLiveRows({
      formula("Upsample", {1, 2}, resize).withStatic({{1, "scales"}}),
      formula("Resize", {2}, resize).withStatic({{1, "scales"}}),
      formula("Resize", {1, 4}, resize)
          .fromOpset(11)
          .withStatic({{1}, {2, "scales"}, {3, "sizes"}}),
      formula("Subsample", {}, subsample).in(graphcoreDomain),
  });
}

}  // namespace abele::ops
