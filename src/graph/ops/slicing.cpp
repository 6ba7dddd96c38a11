// Operators that take tensors apart, or put them together, at fixed places.

#include <algorithm>
#include <numeric>

#include "graph/ir/op_lowering.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/live_shapes.hpp"
#include "popops/Zero.hpp"

namespace abele::ops {
namespace {

extern const Operator unslice;

/// `count` indices along an axis, from `first`, `step` apart.
struct Run {
  std::int64_t axis;
  std::int64_t first;
  std::int64_t count;
  std::int64_t step;
};

std::vector<Run> runsOf(const Node& n, const Shape& shape) {
  const Shape starts = n.ints("starts");
  const Shape ends = n.ints("ends");
  const Axes axes =
      normaliseAxes(n.ints("axes", axisRange(0, std::ssize(starts))), std::ssize(shape));
  const Shape steps = n.ints("steps", Shape(starts.size(), 1));
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "starts {}, ends {}, axes {} and steps {} must have one length", starts, ends, axes, steps);

  std::vector<Run> runs;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    require(steps[i] != 0, "a step must not be 0");
    const std::int64_t size = shape[axes[i]];
    const std::int64_t step = std::clamp(steps[i], -size - 1, size + 1);
    // Going backwards, the last index is size - 1, and -1 stands for "past the first".
    const std::int64_t shift = step < 0 ? 1 : 0;
    const auto resolve = [&](std::int64_t index, std::int64_t lowest) {
      return std::min(std::max(index < 0 ? index + size : index, lowest), size - shift);
    };
    const std::int64_t first = resolve(starts[i], 0);
    const std::int64_t span = (resolve(ends[i], -shift) - first) * (step < 0 ? -1 : 1);
    runs.push_back(
        {axes[i], first, ceilDiv(std::max<std::int64_t>(span, 0), std::abs(step)), step});
  }
  return runs;
}

program::View sliced(const Node& n, program::View view) {
  for (auto [axis, first, count, step] : runsOf(n, view.shape())) {
    if (step < 0) {
      view = view.reverse(axis);
      first = view.shape()[axis] - 1 - first;
      step = -step;
    }
    view = count == 0 ? view.slice(axis, 0, 0)
                      : view.slice(axis, first, first + (count - 1) * step + 1, step);
  }
  return view;
}

/// Those along which the slice is not the whole, in order.
Axes slicedAxes(const Node& n, const Shape& whole) {
  Axes axes;
  for (const Run& run : runsOf(n, whole)) {
    if (run.count != whole[run.axis] || run.step < 0) axes.push_back(run.axis);
  }
  return axes;
}

const Operator sliceOperator{
    .name = "Slice",
    .inputs = {1, 5},
    .staticInputs = {{1, "starts", true}, {2, "ends", true}, {3, "axes"}, {4, "steps"}},
    .infer =
        [](const Node& n) {
          Shape shape = n.input().shape();
          for (const Run& run : runsOf(n, n.input().shape())) shape[run.axis] = run.count;
          return inShape(n, shape);
        },
    .gradient =
        [](const Node& n, Value dy) {
          Attributes attributes = n.attributes();
          attributes["shape"] = n.input().shape();
          return call(unslice, dy, attributes);
        },
    .lower = [](const Node& n, Lowering& l) { return l.tensor(sliced(n, l.view())); },
    .isView = true,
    .keptAxes = [](const Node& n,
                   std::size_t) { return allAxesBut(n, slicedAxes(n, n.input().shape())); },
    .withExtents = sliceWithExtents,
};

/// Zeros of the given shape, but for the slice, which holds the input.
const Operator unslice{
    .name = "Unslice",
    .domain = ownDomain,
    .infer = [](const Node& n) { return inShape(n, n.ints("shape")); },
    .gradient = [](const Node& n, Value dy) { return stridedSlice(dy, n.attributes()); },
    .lower =
        [](const Node& n, Lowering& l) {
          poplar::Tensor whole = l.allocate(n.output().info(), l.view().memoryOrder());
          popops::zero(l.graph, whole, l.program, l.name);
          l.program.add(poplar::program::Copy(l.inputs[0], l.tensor(sliced(n, viewOf(whole))),
                                              false, l.name));
          return whole;
        },
    .keptAxes = [](const Node& n,
                   std::size_t) { return allAxesBut(n, slicedAxes(n, n.ints("shape"))); },
    .takesLiveRows = true,
};

Shape splitSizes(const Node& n) {
  const std::int64_t size = n.input().shape()[n.axis(0)];
  const std::int64_t parts = n.outputCount();
  require(parts > 0 && n.integer("num_outputs", parts) == parts,
          "it must have 'num_outputs' outputs");
  // Only the last part may be smaller than the others.
  Shape equal(parts, ceilDiv(size, parts));
  equal.back() = size - (parts - 1) * equal[0];
  Shape sizes = n.ints("split", equal);
  const auto fits = [&](std::int64_t part) { return 0 <= part && part <= size; };
  require(std::ssize(sizes) == parts && std::ranges::all_of(sizes, fits) &&
              std::reduce(sizes.begin(), sizes.end()) == size,
          "cannot split {} into {} outputs of sizes {}", size, parts, sizes);
  return sizes;
}

const Operator splitOperator{
    .name = "Split",
    .inputs = {1, 2},
    .staticInputs = {{1, "split"}},
    .infer =
        [](const Node& n) {
          Several<TensorInfo> parts;
          Shape shape = n.input().shape();
          for (const std::int64_t size : splitSizes(n)) {
            shape[n.axis(0)] = size;
            parts.emplace_back(n.input().type(), shape);
          }
          return parts;
        },
    .gradient =
        [](const Node& n, const Gradients& dy) {
          Values parts;
          for (std::size_t i = 0; i < dy.size(); ++i)
            parts.push_back(dy[i] ? dy[i] : zerosWithRowsOf(n.output(i)));
          return concat(parts, n.axis(0));
        },
    .lower =
        [](const Node& n, Lowering& l) {
          Several<poplar::Tensor> parts;
          std::int64_t begin = 0;
          for (const std::int64_t size : splitSizes(n)) {
            parts.push_back(l.tensor(l.view().slice(n.axis(0), begin, begin + size)));
            begin += size;
          }
          return parts;
        },
    .isView = true,
    .keptAxes = [](const Node& n, std::size_t) { return allAxesBut(n, {n.axis(0)}); },
};

TensorInfo concatenation(const Node& n) {
  const std::int64_t axis = n.axis();
  Shape shape = n.input().shape();
  std::int64_t total = 0;
  for (const Value part : n.inputs()) {
    requireSameType(n.input(), part);
    if (part.rank() == std::ssize(shape)) shape[axis] = part.shape()[axis];
    require(part.shape() == shape, "shapes {} and {} must differ only along axis {}",
            n.input().shape(), part.shape(), axis);
    total += shape[axis];
  }
  shape[axis] = total;
  return {n.input().type(), shape};
}

/// It copies each part to its place, so that the part's producer can write there instead.
poplar::Tensor lowerConcat(const Node& n, Lowering& l) {
  const auto sizeOfPart = [](const poplar::Tensor& part) {
    return viewOf(part).isBroadcast() ? 0 : part.numElements();
  };
  const poplar::Tensor& largest = *std::ranges::max_element(l.inputs, {}, sizeOfPart);
  poplar::Tensor whole = l.allocate(n.output().info(), viewOf(largest).memoryOrder());
  l.program.add(poplar::program::WriteUndef(whole));
  std::size_t begin = 0;
  for (const poplar::Tensor& part : l.inputs) {
    const std::size_t end = begin + part.dim(n.axis());
    l.program.add(poplar::program::Copy(part, whole.slice(begin, end, n.axis()), false, l.name));
    begin = end;
  }
  return whole;
}

const Operator concatOperator{
    .name = "Concat",
    .inputs = {1, Operator::any},
    .infer = concatenation,
    .gradient =
        [](const Node& n, Value dy) {
          Shape sizes;
          for (const Value part : n.inputs()) sizes.push_back(part.shape()[n.axis()]);
          return split(dy, n.axis(), sizes);
        },
    .lower = lowerConcat,
    .keptAxes = allButItsAxis,
    .takesLiveRows = true,
    .withExtents = concatWithExtents,
};

Value triangle(const Node& n) {
  const Value x = n.input();
  require(x.rank() >= 2, "the input must have at least two axes, but has the shape {}", x.shape());
  const Value rows = iota(n.graph(), x.shape()[x.rank() - 2], 0, 2);
  const Value diagonal = iota(n.graph(), x.shape().back(), 1, 2) - rows;
  const Value k = n.input(1) ? reshape(n.input(1), {}) : scalarLike(rows, 0);
  return where(n.flag("upper", true) ? less(diagonal, k) : less(k, diagonal), 0, x);
}

}  // namespace

Operators slicing() {
  return {
      sliceOperator, unslice, splitOperator, concatOperator, formula("Trilu", {1, 2}, triangle),
  };
}

}  // namespace abele::ops
