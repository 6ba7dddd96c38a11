// Operators that read an image between its pixels, at places that are data.

#include <algorithm>
#include <utility>

#include "popart/ops/elementwise.hpp"
#include "popart/ops/families.hpp"
#include "popart/ops/sequences.hpp"
#include "popart/ops/window.hpp"

namespace abele::ops {
namespace {

/// A pixel that takes part in a sample, as a whole-valued float, and its share.
struct Tap {
  Value index;
  Value weight;
};

Value clamp(Value x, double lowest, double highest) {
  return call("Clip", x, {{"min", lowest}, {"max", highest}});
}

std::vector<Tap> linearTaps(Value at) {
  const Value below = call("Floor", at);
  return {{below, 1 - (at - below)}, {below + 1, at - below}};
}

/// Keys' cubic convolution, with a = -0.75.
std::vector<Tap> cubicTaps(Value at) {
  constexpr double a = -0.75;
  const auto near = [](Value d) { return ((a + 2) * d - (a + 3)) * d * d + 1; };
  const auto far = [](Value d) { return (((d - 5) * d + 8) * d - 4) * a; };
  const Value below = call("Floor", at);
  const Value t = at - below;
  return {
      {below - 1, far(t + 1)}, {below, near(t)}, {below + 1, near(1 - t)}, {below + 2, far(2 - t)}};
}

Value reflect(Value at, double lowest, double highest) {
  const double span = highest - lowest;
  if (span == 0) return at * 0 + lowest;
  const Value phase = call("Mod", {abs(at - lowest), scalarLike(at, 2 * span)}, {{"fmod", 1}});
  return highest - abs(phase - span);
}

/// The weighted pixels of x [N, C, field...], one for each way to choose a tap along each axis.
/// Taps are [N, 1, samples], or broadcast to that, and lie within the field.
Values weightedPixels(Value x, const std::vector<std::vector<Tap>>& tapsByAxis) {
  const Shape field = fieldOf(x.shape());
  std::vector<Tap> corners{{scalar(x.graph(), DataType::INT64, 0), scalarLike(x, 1)}};
  for (std::size_t axis = 0; axis < field.size(); ++axis) {
    for (const Tap& corner : std::exchange(corners, {})) {
      for (const Tap& tap : tapsByAxis[axis]) {
        corners.push_back({corner.index * field[axis] + cast(tap.index, DataType::INT64),
                           corner.weight * cast(tap.weight, x.type())});
      }
    }
  }
  const Value flat = reshape(x, {x.shape()[0], x.shape()[1], elementCount(field)});
  Values pixels;
  for (const Tap& corner : corners)
    pixels.push_back(call("Take", {flat, corner.index}, {{"axis", 2}}) * corner.weight);
  return pixels;
}

std::vector<Tap> gridTaps(const Node& n, Value normalised, double size) {
  const std::string mode = n.text("mode", "linear");
  const std::string padding = n.text("padding_mode", "zeros");
  const bool isCubic = mode == "cubic" || mode == "bicubic";
  require(isCubic || mode == "linear" || mode == "bilinear" || mode == "nearest",
          "'mode' must be linear, nearest or cubic, but is {}", mode);
  require(padding == "zeros" || padding == "border" || padding == "reflection",
          "'padding_mode' must be zeros, border or reflection, but is {}", padding);

  // Where -1 and 1 lie, in pixels.
  const double margin = n.flag("align_corners") ? 0 : 0.5;
  const Value at = (normalised + 1) / 2 * (size - 1 + 2 * margin) - margin;
  std::vector<Tap> taps = isCubic ? cubicTaps(at) : linearTaps(at);
  if (mode == "nearest") taps = {{call("Round", at), scalarLike(at, 1)}};
  for (auto& [index, weight] : taps) {
    const Value inside = clamp(
        padding == "reflection" ? reflect(index, -margin, size - 1 + margin) : index, 0, size - 1);
    if (padding == "zeros") weight = where(equal(inside, index), weight, 0);
    index = inside;
  }
  return taps;
}

Value gridSample(const Node& n) {
  const Value x = widen(n.input(0));
  const Value grid = widen(n.input(1));
  const Shape field = fieldOf(x.shape());
  const std::int64_t axes = std::ssize(field);
  requireFloat(x);
  require(grid.rank() == x.rank() && grid.shape()[0] == x.shape()[0] && grid.shape().back() == axes,
          "a grid of shape {} does not fit an input of shape {}", grid.shape(), x.shape());
  const Shape samples = pick(grid.shape(), axisRange(1, axes + 1));
  // The grid names the last axis first.
  const Values coordinates =
      unstack(reshape(grid, {x.shape()[0], 1, elementCount(samples), axes}), 3);
  std::vector<std::vector<Tap>> taps;
  taps.reserve(axes);
  for (std::int64_t axis = 0; axis < axes; ++axis)
    taps.push_back(gridTaps(n, coordinates[axes - 1 - axis], field[axis]));
  const Value y = call("Sum", weightedPixels(x, taps));
  return cast(reshape(y, concatenated(pick(x.shape(), {0, 1}), samples)), n.input().type());
}

const Operator affineGrid{
    .name = "AffineGrid",
    .inputs = {2},
    .staticInputs = {{1, "size"}},
    .expand =
        [](const Node& n) {
          const Value theta = n.input();
          const Shape field = fieldOf(n.ints("size"));
          const std::int64_t axes = std::ssize(field);
          require(theta.shape() == Shape{n.ints("size")[0], axes, axes + 1},
                  "theta of shape {} does not fit the size {}", theta.shape(), n.ints("size"));
          Values coordinates;
          for (std::int64_t axis = axes - 1; axis >= 0; --axis) {
            const double last = field[axis] - 1;
            const Value index = cast(iota(n.graph(), field[axis], axis, axes), DataType::DOUBLE);
            const Value at = n.flag("align_corners") ? index * (2 / std::max(last, 1.0)) - 1
                                                     : (2 * index - last) / (last + 1);
            coordinates.push_back(expand(cast(at, theta.type()), field));
          }
          coordinates.push_back(filled(n.graph(), {theta.type(), field}, 1));
          const Value points = reshape(stack(coordinates, axes), {elementCount(field), axes + 1});
          return reshape(call("MatMul", {points, transpose(theta, {0, 2, 1})}),
                         concatenated(concatenated({theta.shape()[0]}, field), {axes}));
        },
};

/// The taps of [regions, 1, rows, columns] samples along one spatial axis, flattened.
std::vector<Tap> regionTaps(const Node& n, std::int64_t axis, const Shape& samples) {
  const std::string mode =
      n.text("coordinate_transformation_mode", n.opset() < 16 ? "output_half_pixel" : "half_pixel");
  require(mode == "half_pixel" || mode == "output_half_pixel",
          "there is no 'coordinate_transformation_mode' {}", mode);
  const double size = n.input().shape()[axis];
  const Value boxes =
      widen(n.input(1)) * n.real("spatial_scale", 1) - (mode == "half_pixel" ? 0.5 : 0);
  const Values edges = unstack(reshape(boxes, {samples[0], 1, 1, 1, 4}), 4);
  const Value start = edges[3 - axis];
  Value length = edges[5 - axis] - start;
  if (mode != "half_pixel") length = maximum(length, scalarLike(length, 1));

  const Value centres =
      (cast(iota(n.graph(), samples[axis], axis, 4), start.type()) + 0.5) / samples[axis];
  const Value at =
      reshape(expand(start + centres * length, samples), {samples[0], 1, samples[2] * samples[3]});
  const Value isOutside = call("Or", {less(at, -1), less(size, at)});
  std::vector<Tap> taps = linearTaps(clamp(at, 0, size - 1));
  for (Tap& tap : taps) tap = {clamp(tap.index, 0, size - 1), where(isOutside, 0, tap.weight)};
  return taps;
}

Value roiAlign(const Node& n) {
  const Value x = widen(n.input());
  const std::int64_t regions = n.input(2).size();
  const std::int64_t ratio = n.integer("sampling_ratio", 0);
  const Shape bins{n.integer("output_height", 1), n.integer("output_width", 1)};
  const std::string mode = n.text("mode", "avg");
  require(x.rank() == 4 && n.input(1).shape() == Shape{regions, 4},
          "X {} must have 4 axes, and rois {} must be [{}, 4]", x.shape(), n.input(1).shape(),
          regions);
  require(ratio > 0,
          "'sampling_ratio' must be positive: with 0 the number of samples depends on data");
  require(mode == "avg" || mode == "max", "'mode' must be avg or max, but is {}", mode);

  // The images stand one above the other, so that no region needs a copy of its own.
  const Shape samples{regions, 1, elementCount({bins[0], ratio}), elementCount({bins[1], ratio})};
  const Shape& shape = x.shape();
  const Value tall =
      reshape(transpose(x, {1, 0, 2, 3}), {1, shape[1], shape[0] * shape[2], shape[3]});
  std::vector<Tap> rows = regionTaps(n, 2, samples);
  for (Tap& tap : rows)
    tap.index = cast(tap.index, DataType::INT64) + reshape(n.input(2), {regions, 1, 1}) * shape[2];
  const Value values =
      call(mode == "avg" ? "Sum" : "Max", weightedPixels(tall, {rows, regionTaps(n, 3, samples)}));
  const Value byBin = reshape(values, {regions, shape[1], bins[0], ratio, bins[1], ratio});
  return cast(call(mode == "avg" ? "ReduceMean" : "ReduceMax", byBin,
                   {{"axes", Axes{3, 5}}, {"keepdims", 0}}),
              n.input().type());
}

}  // namespace

Operators gridSampling() {
  return {formula("GridSample", {2}, gridSample), affineGrid, formula("RoiAlign", {3}, roiAlign)};
}

}  // namespace abele::ops
