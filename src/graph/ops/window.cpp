#include "graph/ops/window.hpp"
#include "core/limits.hpp"

#include <algorithm>
#include <limits>

namespace abele::ops {
namespace {

constexpr std::int64_t widest = std::numeric_limits<int>::max();

Shape checked(Shape values, std::string_view name, std::size_t length, std::int64_t least) {
  const auto inRange = [&](std::int64_t v) { return least <= v && v <= widest; };
  require(values.size() == length && std::ranges::all_of(values, inRange),
          "'{}' must be {} numbers from {} to {}, but is {}", name, length, least, widest, values);
  return values;
}

}  // namespace

Shape fieldOf(const Shape& shape) {
  require(shape.size() >= 3, "shape {} must have two axes and then at least one spatial axis",
          shape);
  return {shape.begin() + 2, shape.end()};
}

program::Window windowOf(const Node& node, const Shape& field, const Shape& kernel) {
  requireTensorShape(field);
  const std::size_t rank = field.size();
  const auto read = [&](std::string_view name, std::size_t length, std::int64_t least) {
    return checked(node.ints(name, Shape(length, least)), name, length, least);
  };
  const Shape pads = read("pads", 2 * rank, 0);
  program::Window window{checked(kernel, "kernel_shape", rank, 1), read("strides", rank, 1),
                         read("dilations", rank, 1), Shape(pads.begin(), pads.begin() + rank),
                         Shape(pads.begin() + rank, pads.end())};

  for (std::size_t axis = 0; axis < rank; ++axis) {
    require(reachOf(window, axis) <= widest, "a kernel of {} with dilations {} reaches past {}",
            window.kernel, window.dilation, widest);
  }
  const std::string mode = node.text("auto_pad", "NOTSET");
  if (mode == "NOTSET" || mode.empty()) return window;
  require(mode == "VALID" || mode == "SAME_UPPER" || mode == "SAME_LOWER",
          "'auto_pad' must be NOTSET, VALID, SAME_UPPER or SAME_LOWER, but is {}", mode);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::int64_t lastStart =
        (ceilDiv(field[axis], window.stride[axis]) - 1) * window.stride[axis];
    const std::int64_t total =
        mode == "VALID"
            ? 0
            : std::max<std::int64_t>(lastStart + reachOf(window, axis) - field[axis], 0);
    window.padLower[axis] = mode == "SAME_LOWER" ? ceilDiv(total, 2) : total / 2;
    window.padUpper[axis] = total - window.padLower[axis];
  }
  return window;
}

Attributes attributesOf(const program::Window& window) {
  return {{"kernel_shape", window.kernel},
          {"strides", window.stride},
          {"dilations", window.dilation},
          {"pads", concatenated(window.padLower, window.padUpper)}};
}

std::int64_t reachOf(const program::Window& window, std::size_t axis) {
  return (window.kernel[axis] - 1) * window.dilation[axis] + 1;
}

std::int64_t lastStartOf(const program::Window& window, const Shape& outputs, std::size_t axis) {
  require(outputs[axis] > 0, "the field {} is empty", outputs);
  return elementCount({outputs[axis] - 1, window.stride[axis]});
}

Shape outputField(const program::Window& window, const Shape& field) {
  Shape output;
  for (std::size_t axis = 0; axis < field.size(); ++axis) {
    const std::int64_t padded = field[axis] + window.padLower[axis] + window.padUpper[axis];
    require(reachOf(window, axis) <= padded,
            "a kernel of {} with dilations {} does not fit in the padded field of {}",
            window.kernel, window.dilation, field);
    output.push_back((padded - reachOf(window, axis)) / window.stride[axis] + 1);
  }
  return output;
}

Value tapCoordinates(Graph& graph, const program::Window& window, const Shape& field,
                     std::size_t axis) {
  const auto along = [&](const Shape& grid) {
    return expand(iota(graph, grid[axis], static_cast<std::int64_t>(axis), std::ssize(grid)), grid);
  };
  const Value taps = along(window.kernel) * window.dilation[axis];
  const Value starts = along(outputField(window, field)) * window.stride[axis];
  return reshape(taps, {taps.size(), 1}) + reshape(starts, {starts.size()}) - window.padLower[axis];
}

Value perChannel(Value values, Value x) {
  require(x.rank() >= 2 && values.shape() == Shape{x.shape()[1]},
          "'{}' must have one entry for each channel of {}, but has the shape {}", values->id,
          x.shape(), values.shape());
  return listAlong(values, 0, x.rank() - 1);
}

}  // namespace abele::ops
