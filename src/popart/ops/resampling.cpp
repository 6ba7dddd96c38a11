// Operators that change the sizes of axes, by padding or by interpolation.

#include <algorithm>
#include <cmath>

#include "popart/ops/elementwise.hpp"
#include "popart/ops/families.hpp"

namespace abele::ops {
namespace {

/// A constant that runs along one axis of x.
template <class T>
Value alongAxis(Value x, std::int64_t axis, const std::vector<T>& values, DataType type) {
  Shape shape(x.rank(), 1);
  shape[axis] = std::ssize(values);
  return constant(x.graph(), Array::of(shape, values).as(type));
}

Value entriesAt(Value x, std::int64_t axis, const Shape& indices) {
  return call("Take", {x, alongAxis(x, axis, indices, DataType::INT64)}, {{"axis", axis}});
}

/// The entry that position i of a padded axis repeats.
std::int64_t sourceOf(std::int64_t i, std::int64_t size, std::string_view mode) {
  if (mode == "edge" || size == 1) return std::clamp<std::int64_t>(i, 0, size - 1);
  const std::int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const std::int64_t phase = (i % period + period) % period;
  return phase < size ? phase : period - phase;
}

Value padAxis(Value x, std::int64_t axis, std::int64_t before, std::int64_t after,
              const std::string& mode, Value fill) {
  if (before == 0 && after == 0) return x;
  const std::int64_t size = x.shape()[axis];
  if (mode == "constant") {
    const auto border = [&](std::int64_t width) {
      Shape shape = x.shape();
      shape[axis] = width;
      return expand(fill, shape);
    };
    Values parts{x};
    if (before > 0) parts.insert(parts.begin(), border(before));
    if (after > 0) parts.push_back(border(after));
    return concat(parts, axis);
  }
  require(size > 0, "axis {} is empty, so it has nothing to pad with", axis);
  Shape indices = axisRange(-before, size + after);
  for (std::int64_t& index : indices) index = sourceOf(index, size, mode);
  return entriesAt(x, axis, indices);
}

Value pad(const Node& n) {
  Value x = n.input();
  const Axes axes = normaliseAxes(n.ints("axes", axisRange(0, x.rank())), x.rank());
  const Shape pads = n.ints("pads");
  const std::string mode = n.text("mode", "constant");
  require(pads.size() == 2 * axes.size(), "'pads' {} must have two entries for each of the axes {}",
          pads, axes);
  require(mode == "constant" || mode == "edge" || mode == "reflect" || mode == "wrap",
          "'mode' must be constant, edge, reflect or wrap, but is {}", mode);
  const Value fill = n.input(2) ? reshape(n.input(2), {}) : scalarLike(x, n.real("value", 0));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t before = pads[i];
    const std::int64_t after = pads[i + axes.size()];
    const std::int64_t size = x.shape()[axes[i]];
    const auto isSane = [&](std::int64_t width) { return -size <= width && width < (1LL << 31); };
    require(isSane(before) && isSane(after) && before + after >= -size,
            "'pads' {} do not fit the shape {}", pads, n.input().shape());
    // Negative padding crops.
    const std::int64_t begin = std::max<std::int64_t>(-before, 0);
    const std::int64_t end = size + std::min<std::int64_t>(after, 0);
    x = padAxis(slice(x, axes[i], begin, end), axes[i], std::max<std::int64_t>(before, 0),
                std::max<std::int64_t>(after, 0), mode, fill);
  }
  return x;
}

/// One axis of a Resize.
struct Stretch {
  std::int64_t axis;
  std::int64_t from;
  std::int64_t to;
  double scale;
};

std::vector<Stretch> stretchesOf(const Node& n) {
  const Value x = n.input();
  const Axes axes = normaliseAxes(n.ints("axes", axisRange(0, x.rank())), x.rank());
  const std::vector<double> scales = n.reals("scales", std::vector<double>());
  const Shape sizes = n.ints("sizes", Shape());
  require(scales.size() + sizes.size() == axes.size() && (scales.empty() || sizes.empty()),
          "it needs either a scale or a size for each of the axes {}, but has {} and {}", axes,
          scales, sizes);
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t from = x.shape()[axes[i]];
    // The scales are floats, and so is their product with the size.
    const double to = sizes.empty() ? std::floor(static_cast<float>(from * scales[i])) : sizes[i];
    require(from > 0 && 1 <= to && to < 0x1p31, "axis {} of {} cannot be resized to {}", axes[i],
            x.shape(), to);
    const double scale = sizes.empty() ? scales[i] : to / from;
    if (scale != 1) stretches.push_back({axes[i], from, static_cast<std::int64_t>(to), scale});
  }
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
  if (mode == "pytorch_half_pixel") return stretch.to > 1 ? centred : 0;
  if (mode == "tf_half_pixel_for_nn") return centred + 0.5;
  if (mode == "asymmetric") return unscaled(i);
  require(mode == "align_corners", "the 'coordinate_transformation_mode' {} is not supported",
          mode);
  return stretch.to > 1 ? i * (stretch.from - 1.0) / (stretch.to - 1.0) : 0;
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

Value resizeAxis(const Node& n, Value x, const Stretch& stretch, bool isLinear) {
  const auto inside = [&](double position) {
    return static_cast<std::int64_t>(std::clamp<double>(position, 0, stretch.from - 1));
  };
  Shape lower;
  Shape upper;
  std::vector<double> weights;
  for (std::int64_t i = 0; i < stretch.to; ++i) {
    const double coordinate = coordinateOf(n, stretch, i);
    const double first = isLinear ? std::floor(coordinate) : nearestTo(n, stretch, coordinate);
    lower.push_back(inside(first));
    upper.push_back(inside(first + 1));
    weights.push_back(coordinate - first);
  }
  const Value below = entriesAt(x, stretch.axis, lower);
  if (!isLinear) return below;
  const Value above = entriesAt(x, stretch.axis, upper);
  return below + (above - below) * alongAxis(x, stretch.axis, weights, x.type());
}

Value resize(const Node& n) {
  const std::string mode = n.text("mode", "nearest");
  const bool isLinear = mode == "linear" || mode == "bilinear";
  require(isLinear || mode == "nearest", "'mode' must be nearest or linear, but is {}", mode);
  require(!n.flag("antialias"), "'antialias' is not supported");
  require(n.text("keep_aspect_ratio_policy", "stretch") == "stretch",
          "'keep_aspect_ratio_policy' must be stretch");
  if (isLinear) requireFloat(n.input());
  Value x = isLinear ? widen(n.input()) : n.input();
  for (const Stretch& stretch : stretchesOf(n)) x = resizeAxis(n, x, stretch, isLinear);
  return cast(x, n.input().type());
}

Value subsample(const Node& n) {
  const Value x = n.input();
  const Shape strides = n.ints("strides");
  require(
      std::ssize(strides) <= x.rank() && std::ranges::all_of(strides, [](auto s) { return s > 0; }),
      "'strides' {} must be positive, with at most one for each axis of {}", strides, x.shape());
  const Shape ends = pick(x.shape(), axisRange(0, std::ssize(strides)));
  return call("Slice", x,
              {{"starts", Shape(strides.size(), 0)}, {"ends", ends}, {"steps", strides}});
}

}  // namespace

Operators resampling() {
  return {
      {.name = "Pad", .inputs = {1, 4}, .staticInputs = {{1, "pads"}, {3, "axes"}}, .expand = pad},
      {.name = "Upsample", .inputs = {1, 2}, .staticInputs = {{1, "scales"}}, .expand = resize},
      {.name = "Resize", .inputs = {2}, .staticInputs = {{1, "scales"}}, .expand = resize},
      {.name = "Resize",
       .since = 11,
       .inputs = {1, 4},
       .staticInputs = {{2, "scales"}, {3, "sizes"}},
       .expand = resize},
      formula("Subsample", {}, subsample, graphcoreDomain),
  };
}

}  // namespace abele::ops
