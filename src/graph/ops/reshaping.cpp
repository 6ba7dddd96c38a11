// Operators that keep every element, and only index them anew.

#include <algorithm>

#include "graph/ir/functions.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/live_shapes.hpp"

namespace abele::ops {
namespace {

Operator identity(std::string_view name, std::string_view domain, bool passesGradient) {
  return {
      .name = name,
      .domain = domain,
      .infer = likeInput,
      .gradient = [=](const Node&, Value dy) { return passesGradient ? dy : Value(); },
      .lower = passOn,
      .isView = true,
      .keepsElements = passesGradient,
      .stopsGradients = !passesGradient,
      .keptAxes = pointByPoint,
  };
}

/// Resolves 0, which copies the input's dimension, and -1, which takes what is left.
Shape targetShape(const Node& n) {
  const Value x = n.input();
  const Shape asked = n.ints("shape");
  Shape shape = asked;
  for (std::int64_t axis = 0; axis < std::ssize(shape) && !n.flag("allowzero"); ++axis) {
    if (shape[axis] != 0) continue;
    require(axis < x.rank(), "shape {} copies a dimension that {} does not have", asked, x.shape());
    shape[axis] = x.shape()[axis];
  }
  if (const auto rest = std::ranges::find(shape, -1); rest != shape.end()) {
    *rest = 1;
    *rest = x.size() / std::max<std::int64_t>(elementCount(shape), 1);
  }
  require(elementCount(shape) == x.size(), "cannot reshape {} to {}", x.shape(), asked);
  return shape;
}

/// Whether the view's loops straddle the rows of the shape, as those of a transposed [7, 5] do in
/// a [7, 5]. The next transpose or slice would then cut it into a piece for each row.
bool straddlesRows(const program::View& view, const Shape& shape) {
  const Shape rows = rowMajorStrides(shape);
  return std::ranges::any_of(view.pieces(), [&](const program::Piece& piece) {
    return std::ranges::any_of(piece.loops, [&](const program::Piece::Loop& loop) {
      return std::ranges::any_of(
          rows, [&](std::int64_t row) { return row % loop.step != 0 && loop.step % row != 0; });
    });
  });
}

poplar::Tensor lowerReshape(const Node& n, Lowering& l) {
  poplar::Tensor source = l.inputs[0];
  if (straddlesRows(l.view(), n.output().shape())) {
    source = l.allocate(n.input().info());
    l.program.add(poplar::program::Copy(l.inputs[0], source, false, l.name));
  }
  return l.tensor(viewOf(source).reshape(n.output().shape()));
}

const Operator reshapeOperator{
    .name = "Reshape",
    .inputs = {1, 2},
    .staticInputs = {{1, "shape", true}},
    .infer = [](const Node& n) { return inShape(n, targetShape(n)); },
    .gradient = [](const Node& n, Value dy) { return reshape(dy, n.input().shape()); },
    .lower = lowerReshape,
    .isView = true,
    .keepsElements = true,
    .withExtents = reshapeWithExtents,
};

Value flatten(const Node& n) {
  const Value x = n.input();
  const std::int64_t axis = n.integer("axis", 1) == x.rank() ? x.rank() : n.axis(1);
  Shape shape{elementCount(x.sizes(0, axis)), elementCount(x.sizes(axis, x.rank()))};
  const std::optional<Extent> extent = extentOf(x);
  // A formula would go on to undo it by the bounds, so only a model's own node may move elements.
  if (!extent || n.opset() == newestOpset) return reshape(x, shape);
  shape[extent->axis < axis ? 0 : 1] = -1;
  return reshapeAround(x, shape);
}

/// A live axis goes if it is named. If none is named it stays, since a rank cannot depend on data.
Value readyToSqueeze(const Node& n) {
  const Value x = n.input();
  const std::optional<Extent> extent = extentOf(x);
  if (!extent) return x;
  if (n.has("axes"))
    return isLiveAlong(x, normaliseAxes(n.ints("axes"), x.rank())) ? withFixedSize(x, 1) : x;
  return checked(x, logicalNot(equal(extent->count, 1)),
                 "an axis whose size depends on data has the size 1 in this run, and the rank must "
                 "not depend on data; name the axes to squeeze");
}

Value squeeze(const Node& n) {
  const Value x = readyToSqueeze(n);
  Shape shape = x.shape();
  if (n.has("axes")) {
    const Axes axes = normaliseAxes(n.ints("axes"), x.rank());
    require(pick(shape, axes) == Shape(axes.size(), 1), "axes {} of {} must have size 1", axes,
            shape);
    shape = pick(shape, otherAxes(axes, x.rank()));
  } else {
    std::erase(shape, 1);
  }
  return reshape(x, shape);
}

Value unsqueeze(const Node& n) {
  const Value x = n.input();
  Axes axes = normaliseAxes(n.ints("axes"), x.rank() + std::ssize(n.ints("axes")));
  std::ranges::sort(axes);
  Shape shape = x.shape();
  for (const std::int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Axes permutationOf(const Node& n) {
  const std::int64_t rank = n.input().rank();
  Axes reversed = axisRange(0, rank);
  std::ranges::reverse(reversed);
  Axes permutation = n.ints("perm", reversed);
  require(isPermutation(permutation, rank), "'perm' {} is not a permutation of the axes of {}",
          permutation, n.input().shape());
  return permutation;
}

const Operator transposeOperator{
    .name = "Transpose",
    .infer = [](const Node& n) { return inShape(n, pick(n.input().shape(), permutationOf(n))); },
    .gradient = [](const Node& n,
                   Value dy) { return transpose(dy, inversePermutation(permutationOf(n))); },
    .lower = [](const Node& n,
                Lowering& l) { return l.tensor(l.view().permute(permutationOf(n))); },
    .isView = true,
    .keepsElements = true,
    .keptAxes = [](const Node& n, std::size_t) { return inversePermutation(permutationOf(n)); },
};

const Operator expandOperator{
    .name = "Expand",
    .inputs = {1, 2},
    .staticInputs = {{1, "shape", true}},
    .infer =
        [](const Node& n) {
          return inShape(n, requireBroadcast(n.input().shape(), n.ints("shape")));
        },
    .gradient = [](const Node&, Value dy) { return dy; },
    .lower = [](const Node& n,
                Lowering& l) { return l.tensor(l.view().broadcastTo(n.output().shape())); },
    .isView = true,
    .keptAxes =
        [](const Node& n, std::size_t) {
          const std::int64_t rank = std::max(n.input().rank(), std::ssize(n.ints("shape")));
          return axisRange(rank - n.input().rank(), rank);
        },
    .withExtents = expandWithExtents,
};

Value tile(const Node& n) {
  const Value x = n.input();
  const Shape repeats = n.ints("repeats");
  require(std::ssize(repeats) == x.rank(), "'repeats' {} must have an entry for each axis of {}",
          repeats, x.shape());
  if (const std::optional<Extent> extent = extentOf(x); extent && repeats[extent->axis] > 1) {
    Shape others = repeats;
    const std::int64_t times = std::exchange(others[extent->axis], 1);
    const Value places =
        iota(n.graph(), elementCount({times, x.shape()[extent->axis]}), extent->axis, x.rank());
    const Value rows = markLive(places, extent->axis, extent->count * static_cast<double>(times));
    return take(call(*n.op().definition, {x, constant(n.graph(), Array::of({x.rank()}, others))}),
                remainder(rows, extent->count), extent->axis);
  }
  Shape single;
  Shape repeated;
  Shape merged;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    single.insert(single.end(), {1, x.shape()[axis]});
    repeated.insert(repeated.end(), {repeats[axis], x.shape()[axis]});
    merged.push_back(elementCount({repeats[axis], x.shape()[axis]}));
  }
  return reshape(expand(reshape(x, single), repeated), merged);
}

/// How an image's [N, C, H, block, W, block] is permuted to move its blocks into the channels.
Axes blocksToChannels(const Node& n) {
  const std::string mode = n.oneOf("mode", {"DCR", "CRD"}, "DCR");
  require(n.input().rank() == 4 && n.integer("blocksize") > 0,
          "it needs an input of 4 axes, and a positive 'blocksize'");
  return mode == "DCR" ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4};
}

Value spaceToDepth(const Node& n) {
  const Axes order = blocksToChannels(n);
  const Shape& in = n.input().shape();
  const std::int64_t block = n.integer("blocksize");
  const Value blocks =
      reshape(n.input(), {in[0], in[1], in[2] / block, block, in[3] / block, block});
  return reshape(transpose(blocks, order),
                 {in[0], in[1] * block * block, in[2] / block, in[3] / block});
}

Value depthToSpace(const Node& n) {
  const Axes order = blocksToChannels(n);
  const Shape& in = n.input().shape();
  const std::int64_t block = n.integer("blocksize");
  const Shape blocks{in[0], in[1] / block / block, in[2], block, in[3], block};
  const Value moved = transpose(reshape(n.input(), pick(blocks, order)), inversePermutation(order));
  return reshape(moved, {in[0], blocks[1], in[2] * block, in[3] * block});
}

}  // namespace

Operators reshaping() {
  return {
      identity("Identity", onnxDomain, true),
      identity("Detach", graphcoreDomain, false),
      identity("Nop", graphcoreDomain, false),
      reshapeOperator,
      formula("Flatten", {}, flatten).with(&Operator::takesLiveRows).with(&Operator::keepsElements),
      formula("Squeeze", {1, 2}, squeeze)
          .with(&Operator::takesLiveRows)
          .withStatic({{1, "axes"}})
          .with(&Operator::keepsElements),
      formula("Unsqueeze", {1, 2}, unsqueeze)
          .with(&Operator::takesLiveRows)
          .withStatic({{1, "axes"}})
          .with(&Operator::keepsElements),
      transposeOperator,
      expandOperator,
      formula("Tile", {1, 2}, tile).with(&Operator::takesLiveRows).withStatic({{1, "repeats"}}),
      batchedOver({0}, formula("SpaceToDepth", {}, spaceToDepth)),
      batchedOver({0}, formula("DepthToSpace", {}, depthToSpace)),
  };
}

}  // namespace abele::ops
