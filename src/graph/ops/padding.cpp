// Operators that lengthen or crop axes at their ends.

#include <algorithm>
#include <string>
#include <utility>

#include "core/limits.hpp"
#include "graph/ir/extent.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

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
      return isLiveAlong(x, {axis}) ? expand(fill, shape) : withRowsOf(x, expand(fill, shape));
    };
    Values parts{x};
    if (before > 0) parts.insert(parts.begin(), border(before));
    if (after > 0) parts.push_back(border(after));
    return concat(parts, axis);
  }
  require(size > 0, "axis {} is empty, so it has nothing to pad with", axis);
  requireMemory(2.0 * sizeof(std::int64_t) * (before + size + after), "its table of indices");
  Shape indices = axisRange(-before, size + after);
  for (std::int64_t& index : indices) index = sourceOf(index, size, mode);
  const Value table = constant(x.graph(), Array::of({std::ssize(indices)}, indices));
  return gather(x, table, axis);
}

Value pad(const Node& n) {
  Value x = n.input();
  const Axes axes = normaliseAxes(n.ints("axes", axisRange(0, x.rank())), x.rank());
  const Shape pads = n.ints("pads");
  require(pads.size() == 2 * axes.size(), "'pads' {} must have two entries for each of the axes {}",
          pads, axes);
  const std::string mode = n.oneOf("mode", {"constant", "edge", "reflect", "wrap"}, "constant");
  const Value fill = n.input(2) ? reshape(n.input(2), {}) : scalarLike(x, n.real("value", 0));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    std::int64_t before = pads[i];
    std::int64_t after = pads[i + axes.size()];
    const std::int64_t size = x.shape()[axes[i]];
    require(!isLiveAlong(x, {axes[i]}) || (before == 0 && after == 0) ||
                (mode == "constant" && std::min(before, after) >= 0),
            "axis {} can be padded only with a constant, since its size is known only at run time",
            axes[i]);
    const auto isSane = [&](std::int64_t width) { return std::abs(width / 2) < (1LL << 30); };
    require(isSane(before) && isSane(after) && before + after >= -size,
            "'pads' {} do not fit the shape {}", pads, n.input().shape());
    // Cropping more than there is takes from the padding on the other side.
    if (before < -size) after += std::exchange(before, -size) + size;
    if (after < -size) before += std::exchange(after, -size) + size;
    // Negative padding crops.
    const std::int64_t begin = std::max<std::int64_t>(-before, 0);
    const std::int64_t end = size + std::min<std::int64_t>(after, 0);
    x = padAxis(slice(x, axes[i], begin, end), axes[i], std::max<std::int64_t>(before, 0),
                std::max<std::int64_t>(after, 0), mode, fill);
  }
  return x;
}

Value centerCropPad(const Node& n) {
  const Value x = n.input();
  const Axes axes = normaliseAxes(n.ints("axes", axisRange(0, x.rank())), x.rank());
  const Shape wanted = n.ints("shape");
  require(wanted.size() == axes.size(), "'shape' {} must have an entry for each of the axes {}",
          wanted, axes);
  Shape pads(2 * x.rank(), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t growth = elementCount({wanted[i]}) - x.shape()[axes[i]];
    pads[axes[i]] = growth / 2;
    pads[x.rank() + axes[i]] = growth - growth / 2;
  }
  return pad(x, pads);
}

}  // namespace

Operators padding() {
  return {
      formula("Pad", {1, 4}, pad)
          .with(&Operator::takesLiveRows)
          .withStatic({{1, "pads"}, {3, "axes"}}),
      formula("CenterCropPad", {2}, centerCropPad).withStatic({{1, "shape"}}),
  };
}

}  // namespace abele::ops
