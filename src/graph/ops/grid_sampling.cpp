// Operators that read an image between its pixels, at places that are data.

#include <algorithm>
#include <limits>
#include <utility>

#include "graph/ir/unrolling.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/sequences.hpp"
#include "graph/ops/window.hpp"

namespace abele::ops {
namespace {

/// A pixel that takes part in a sample, as a whole-valued float, and its share.
struct Tap {
  Value index;
  Value weight;
};

std::vector<Tap> linearTaps(Value at) {
  const Value below = floor(at);
  return {{below, 1 - (at - below)}, {below + 1, at - below}};
}

/// Keys' cubic convolution, with a = -0.75.
std::vector<Tap> cubicTaps(Value at) {
  constexpr double a = -0.75;
  const auto near = [](Value d) { return ((a + 2) * d - (a + 3)) * d * d + 1; };
  const auto far = [](Value d) { return (((d - 5) * d + 8) * d - 4) * a; };
  const Value below = floor(at);
  const Value t = at - below;
  return {
      {below - 1, far(t + 1)}, {below, near(t)}, {below + 1, near(1 - t)}, {below + 2, far(2 - t)}};
}

Value reflect(Value at, double lowest, double highest) {
  const double span = highest - lowest;
  if (span == 0) return at * 0 + lowest;
  const Value phase = remainder(abs(at - lowest), scalarLike(at, 2 * span));
  return highest - abs(phase - span);
}

/// Beyond the field lie either zeros or copies of its border.
std::vector<Tap> confined(std::vector<Tap> taps, double size, bool withZeros) {
  for (auto& [index, weight] : taps) {
    const Value inside = clip(index, 0, size - 1);
    if (withZeros) weight = where(equal(inside, index), weight, 0);
    index = inside;
  }
  return taps;
}

/// The weighted pixels of x [N, C, field...], one for each way to choose a tap along each axis.
/// Taps are [N, 1, samples], or broadcast to that, and lie within the field.
Values weightedPixels(Value x, const std::vector<std::vector<Tap>>& tapsByAxis) {
  const Shape field = fieldOf(x.shape());
  std::vector<Tap> corners{{scalar(x.graph(), DataType::INT64, 0), scalarLike(x, 1)}};
  for (std::size_t axis = 0; axis < field.size(); ++axis) {
    requireRoomForSteps(std::ssize(corners) * std::ssize(tapsByAxis[axis]));
    for (const Tap& corner : std::exchange(corners, {})) {
      for (const Tap& tap : tapsByAxis[axis]) {
        corners.push_back({corner.index * field[axis] + cast(tap.index, DataType::INT64),
                           corner.weight * cast(tap.weight, x.type())});
      }
    }
  }
  const Value flat = reshape(x, {x.shape()[0], x.shape()[1], elementCount(field)});
  Values pixels;
  for (const Tap& corner : corners) pixels.push_back(take(flat, corner.index, 2) * corner.weight);
  return pixels;
}

std::vector<Tap> gridTaps(const Node& n, Value normalised, double size) {
  const std::string mode = n.text("mode", "linear");
  const bool isCubic = mode == "cubic" || mode == "bicubic";
  require(isCubic || mode == "linear" || mode == "bilinear" || mode == "nearest",
          "'mode' must be linear, nearest or cubic, but is {}", mode);
  const std::string padding = n.oneOf("padding_mode", {"zeros", "border", "reflection"}, "zeros");

  // Where -1 and 1 lie, in pixels.
  const double margin = n.flag("align_corners") ? 0 : 0.5;
  const Value at = (normalised + 1) / 2 * (size - 1 + 2 * margin) - margin;
  std::vector<Tap> taps = isCubic ? cubicTaps(at) : linearTaps(at);
  if (mode == "nearest") taps = {{round(at), scalarLike(at, 1)}};
  for (Tap& tap : taps) {
    if (padding == "reflection") tap.index = reflect(tap.index, -margin, size - 1 + margin);
  }
  return confined(taps, size, padding == "zeros");
}

Value gridSample(const Node& n) {
  const Value x = widen(n.input(0));
  const Value grid = widen(n.input(1));
  const Shape field = fieldOf(x.shape());
  const std::int64_t axes = std::ssize(field);
  requireFloat(x);
  require(grid.rank() == x.rank() && grid.shape()[0] == x.shape()[0] && grid.shape().back() == axes,
          "a grid of shape {} does not fit an input of shape {}", grid.shape(), x.shape());
  const Shape samples = grid.sizes(1, axes + 1);
  // The grid names the last axis first.
  const Values coordinates =
      unstack(reshape(grid, {x.shape()[0], 1, elementCount(samples), axes}), 3);
  std::vector<std::vector<Tap>> taps;
  taps.reserve(axes);
  for (std::int64_t axis = 0; axis < axes; ++axis)
    taps.push_back(gridTaps(n, coordinates[axes - 1 - axis], field[axis]));
  const Value y = sumOf(weightedPixels(x, taps));
  return cast(reshape(y, concatenated(pick(x.shape(), {0, 1}), samples)), n.input().type());
}

Value affineGrid(const Node& n) {
  const Value theta = n.input();
  const Shape field = fieldOf(n.ints("size"));
  const std::int64_t axes = std::ssize(field);
  require(theta.shape() == Shape{n.ints("size")[0], axes, axes + 1},
          "theta of shape {} does not fit the size {}", theta.shape(), n.ints("size"));
  Values coordinates;
  for (std::int64_t axis = axes - 1; axis >= 0; --axis) {
    const double last = field[axis] - 1.0;
    const Value index = cast(iota(n.graph(), field[axis], axis, axes), DataType::DOUBLE);
    const Value at = n.flag("align_corners") ? index * (2 / std::max(last, 1.0)) - 1
                                             : (2 * index - last) / (last + 1);
    coordinates.push_back(expand(cast(at, theta.type()), field));
  }
  coordinates.push_back(filled(n.graph(), {theta.type(), field}, 1));
  const Value points = reshape(stack(coordinates, axes), {elementCount(field), axes + 1});
  return reshape(matMul(points, transpose(theta, {0, 2, 1})),
                 concatenated(concatenated({theta.shape()[0]}, field), {axes}));
}

/// Samples each window at its offsets, and multiplies the samples by the weights.
Value deformableConvolution(const Node& n) {
  const Value x = widen(n.input(0));
  const Value weights = widen(n.input(1));
  const Shape field = fieldOf(x.shape());
  const std::int64_t groups = n.integer("group", 1);
  const std::int64_t offsetGroups = n.integer("offset_group", 1);
  const auto [batch, channels] = std::pair(x.shape()[0], x.shape()[1]);
  require(groups > 0 && offsetGroups > 0 && weights.rank() == x.rank() &&
              channels % offsetGroups == 0 &&
              channels == elementCount({weights.shape()[1], groups}) &&
              weights.shape()[0] % groups == 0,
          "weights of shape {} in {} group(s), and {} group(s) of offsets, do not fit an input of "
          "shape {}",
          weights.shape(), groups, offsetGroups, x.shape());
  const program::Window window = windowOf(n, field, fieldOf(weights.shape()));
  const Shape outputs = outputField(window, field);
  const auto [taps, points] = std::pair(elementCount(window.kernel), elementCount(outputs));
  const std::int64_t images = elementCount({batch, offsetGroups});
  const Shape expected =
      concatenated({batch, elementCount({offsetGroups, taps, std::ssize(field)})}, outputs);
  require(n.input(2).shape() == expected, "the offsets must have the shape {}, but have {}",
          expected, n.input(2).shape());

  const Values offsets =
      unstack(reshape(widen(n.input(2)), {images, taps, std::ssize(field), points}), 2);
  std::vector<std::vector<Tap>> tapsByAxis;
  for (std::size_t axis = 0; axis < field.size(); ++axis) {
    const Value at = offsets[axis] + cast(tapCoordinates(n.graph(), window, field, axis), x.type());
    tapsByAxis.push_back(
        confined(linearTaps(reshape(at, {images, 1, taps * points})), field[axis], true));
  }
  const Value grouped = reshape(x, concatenated({images, channels / offsetGroups}, field));
  Value samples = sumOf(weightedPixels(grouped, tapsByAxis));
  if (n.input(4)) samples = samples * reshape(widen(n.input(4)), {images, 1, taps * points});
  const auto [width, depth] = std::pair(weights.shape()[0], weights.shape()[1] * taps);
  const Value products = matMul(reshape(weights, {groups, width / groups, depth}),
                                reshape(samples, {batch, groups, depth, points}));
  const Value y = reshape(products, concatenated({batch, width}, outputs));
  return cast(n.input(3) ? y + perChannel(widen(n.input(3)), y) : y, n.input().type());
}

/// Of each region along one spatial axis, as [regions, 1, 1, 1].
struct RegionSide {
  Value start;
  Value length;
};

RegionSide regionSideOf(const Node& n, std::int64_t axis) {
  const std::string mode =
      n.text("coordinate_transformation_mode", n.opset() < 16 ? "output_half_pixel" : "half_pixel");
  require(mode == "half_pixel" || mode == "output_half_pixel",
          "there is no 'coordinate_transformation_mode' {}", mode);
  const Value boxes =
      widen(n.input(1)) * n.real("spatial_scale", 1) - (mode == "half_pixel" ? 0.5 : 0);
  const Values edges = unstack(reshape(boxes, {boxes.shape()[0], 1, 1, 1, 4}), 4);
  const Value length = edges[5 - axis] - edges[3 - axis];
  return {edges[3 - axis], mode == "half_pixel" ? length : maximum(length, scalarLike(length, 1))};
}

/// [regions, bins, pixels]: each pixel's share of a bin that takes a sample for each pixel that it
/// spans. That number is data, but the samples lie over half a pixel apart, so few reach a pixel.
Value adaptiveShares(const Node& n, std::int64_t axis, std::int64_t bins) {
  constexpr std::int64_t mostNearby = 6;
  const std::int64_t size = n.input().shape()[axis];
  const auto [start, length] = regionSideOf(n, axis);
  const auto counting = [&, type = start.type()](std::int64_t count, std::int64_t along) {
    return cast(iota(n.graph(), count, along, 4), type);
  };
  const Value pixel = counting(size, 2);
  const Value count = ceil(length / bins);
  const Value divisor = where(less(0, count), count, 1);
  const Value spacing = where(less(0, count), length / bins / divisor, 1);
  const Value first = start + counting(bins, 1) * (length / bins) + spacing / 2;
  const Value earliest = floor((pixel - 1 - first) / spacing);
  const Value sample = relu(detach(earliest)) + counting(mostNearby, 3);
  const Value at = first + sample * spacing;
  const Value isOutside = logicalOr(less(at, -1), less(size, at));
  const Value share = relu(1 - abs(clip(at, 0, size - 1) - pixel));
  const Value shares =
      sum(where(less(sample, count), where(isOutside, 0, share), 0), {3}) / divisor;
  return reshape(shares, {start.size(), bins, size});
}

/// An average is a product with the rows' shares, and then with the columns'.
Value adaptiveRoiAlign(const Node& n, Value x, const Shape& bins) {
  const auto [images, channels, height, width] =
      std::tuple(x.shape()[0], x.shape()[1], x.shape()[2], x.shape()[3]);
  const std::int64_t regions = n.input(2).size();
  // Looking a region's image up checks its index.
  const Value image = gather(iota(n.graph(), images), reshape(n.input(2), {regions, 1, 1, 1}));
  const Value rows =
      where(equal(image, iota(n.graph(), images, 2, 4)),
            reshape(adaptiveShares(n, 2, bins[0]), {regions, bins[0], 1, height}), 0);
  const Value bands =
      matMul(reshape(rows, {regions, bins[0], images * height}),
             reshape(transpose(x, {0, 2, 1, 3}), {images * height, channels * width}));
  const Value y = matMul(reshape(bands, {regions, bins[0] * channels, width}),
                         transpose(adaptiveShares(n, 3, bins[1]), {0, 2, 1}));
  return transpose(reshape(y, {regions, bins[0], channels, bins[1]}), {0, 2, 1, 3});
}

/// The taps of [regions, 1, rows, columns] samples along one spatial axis, flattened.
std::vector<Tap> regionTaps(const Node& n, std::int64_t axis, const Shape& samples) {
  const double size = n.input().shape()[axis];
  const auto [start, length] = regionSideOf(n, axis);
  const Value centres =
      (cast(iota(n.graph(), samples[axis], axis, 4), start.type()) + 0.5) / samples[axis];
  const Value at = reshape(expand(start + centres * length, samples),
                           {samples[0], 1, elementCount(pick(samples, {2, 3}))});
  const Value isOutside = logicalOr(less(at, -1), less(size, at));
  std::vector<Tap> taps = linearTaps(clip(at, 0, size - 1));
  for (Tap& tap : taps) tap = {clip(tap.index, 0, size - 1), where(isOutside, 0, tap.weight)};
  return taps;
}

Value roiAlign(const Node& n) {
  const Value x = widen(n.input());
  const std::int64_t regions = n.input(2).size();
  const std::int64_t ratio = n.integer("sampling_ratio", 0);
  const Shape bins{n.integer("output_height", 1), n.integer("output_width", 1)};
  require(x.rank() == 4 && n.input(1).shape() == Shape{regions, 4},
          "X {} must have 4 axes, and rois {} must be [{}, 4]", x.shape(), n.input(1).shape(),
          regions);
  const std::string mode = n.oneOf("mode", {"avg", "max"}, "avg");
  require(ratio > 0 || mode == "avg",
          "for a maximum, 'sampling_ratio' must be positive: with 0 the number of samples depends "
          "on data");
  if (ratio <= 0) return cast(adaptiveRoiAlign(n, x, bins), n.input().type());

  // The images stand one above the other, so that no region needs a copy of its own.
  const Shape samples{regions, 1, elementCount({bins[0], ratio}), elementCount({bins[1], ratio})};
  const Shape& shape = x.shape();
  const Value tall =
      reshape(transpose(x, {1, 0, 2, 3}), {1, shape[1], shape[0] * shape[2], shape[3]});
  std::vector<Tap> rows = regionTaps(n, 2, samples);
  for (Tap& tap : rows)
    tap.index = cast(tap.index, DataType::INT64) + reshape(n.input(2), {regions, 1, 1}) * shape[2];
  const Value values =
      (mode == "avg" ? sumOf : maximumOf)(weightedPixels(tall, {rows, regionTaps(n, 3, samples)}));
  const Value byBin = reshape(values, {regions, shape[1], bins[0], ratio, bins[1], ratio});
  return cast(squeeze((mode == "avg" ? mean : maxOver)(byBin, {3, 5}), {3, 5}), n.input().type());
}

/// Takes the maximum over each bin's rows and then over its columns. An empty bin gives 0.
Value maxRoiPool(const Node& n) {
  constexpr double lowest = -std::numeric_limits<double>::infinity();
  const Shape bins = n.ints("pooled_shape");
  const Value boxes = cast(detach(n.input(1)), DataType::FLOAT);
  require(n.input().rank() == 4 && boxes.rank() == 2 && boxes.shape()[1] == 5 && bins.size() == 2,
          "X {} must have 4 axes, rois {} must be [regions, 5], and 'pooled_shape' {} two sizes",
          n.input().shape(), boxes.shape(), bins);
  const Values fields = unstack(reshape(boxes, {boxes.shape()[0], 1, 1, 1, 1, 5}), 5);
  const auto edge = [&](std::int64_t field) {
    const Value at = fields[field] * n.real("spatial_scale", 1);
    return sign(at) * floor(abs(at) + 0.5);
  };
  Value x = gather(n.input(), cast(reshape(fields[0], {boxes.shape()[0]}), DataType::INT64));
  for (const std::int64_t axis : {2, 3}) {
    const Value start = edge(4 - axis);
    const Value step = maximum(edge(6 - axis) - start + 1, scalarLike(start, 1)) / bins[axis - 2];
    const Value bin = cast(iota(n.graph(), bins[axis - 2], axis, 5), DataType::FLOAT);
    const Value place =
        cast(iota(n.graph(), x.shape()[axis], axis + 1, 5), DataType::FLOAT) - start;
    const Value isInBin = logicalAnd(less(bin * step, place + 1), less(place, (bin + 1) * step));
    x = squeeze(maxOver(where(isInBin, unsqueeze(x, axis), lowest), {axis + 1}), {axis + 1});
  }
  return where(equal(x, lowest), 0, x);
}

}  // namespace

Operators gridSampling() {
  return {
      batchedOver({0, 1}, formula("GridSample", {2}, gridSample)),
      formula("AffineGrid", {2}, affineGrid).withStatic({{1, "size"}}),
      formula("DeformConv", {3, 5}, deformableConvolution),
      batchedOver({1, 2}, formula("RoiAlign", {3}, roiAlign)),
      batchedOver({1}, formula("MaxRoiPool", {2}, maxRoiPool)),
  };
}

}  // namespace abele::ops
