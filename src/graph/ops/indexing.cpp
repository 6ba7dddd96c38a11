// Operators that read or write at places that a tensor of indices gives.

#include "graph/ir/counted_ops.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ir/size_ranges.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/sequences.hpp"
#include "poplibs/lookup.hpp"

namespace abele::ops {
namespace {

extern const Operator addAtOperator;

/// The table and the indices have one rank, and broadcast against each other but for the axis.
Shape lookupShape(const Node& n) {
  const Value table = n.input(0);
  const Value indices = n.input(1);
  require(isInteger(indices.type()), "the indices must be integers, but are {}", indices.type());
  require(indices.rank() == table.rank(), "the indices {} must have the rank of the data {}",
          indices.shape(), table.shape());
  Shape others = table.shape();
  others[n.axis()] = 1;
  Shape shape = requireBroadcast(others, indices.shape());
  require(table.shape()[n.axis()] > 0 || elementCount(shape) == 0,
          "there is nothing to index along axis {} of {}", n.axis(), table.shape());
  return shape;
}

program::OutOfRange outOfRange(const Node& n) {
  return n.flag("negative", true) ? program::OutOfRange::FromEnd : program::OutOfRange::Throw;
}

/// Indices into the table's live axis, checked against its count and counted from its front.
Value amongLiveRows(const Node& n) {
  lookupShape(n);
  const Value size = sizeAlong(n.input(0), n.axis());
  const Value given = cast(n.input(1), DataType::INT64);
  const Value indices =
      n.flag("negative", true) ? where(less(given, 0), given + size, given) : given;
  const Value isWrong = logicalNot(logicalAnd(less(-1, indices), less(indices, size)));
  const Axes all = axisRange(0, indices.rank());
  const Value wrong = maxOver(where(isWrong, given, -std::numeric_limits<double>::infinity()), all);
  return checked(indices, logicalNot(maxOver(isWrong, all)),
                 "index {} is out of range for an axis of {} entries", {wrong, size});
}

Values takeWithExtents(const Node& n) {
  if (!isLiveAlong(n.input(0), {n.axis()})) return onKeptAxes(n);
  return reapplied(n, {atBound(n.input(0)), amongLiveRows(n)});
}

Values addAtWithExtents(const Node& n) {
  const std::int64_t axis = n.axis();
  const Value table = n.input(0);
  require(n.input(1).rank() == table.rank() && n.input(2).rank() == table.rank(),
          "the indices {} and the updates {} must have the rank of the data {}", n.input(1).shape(),
          n.input(2).shape(), table.shape());
  if (isLiveAlong(table, {axis}))
    return withRowsOf(table, reapplied(n, {atBound(table), amongLiveRows(n), n.input(2)})[0]);
  if (!isLiveAlong(n.input(1), {axis}) && !isLiveAlong(n.input(2), {axis})) return onKeptAxes(n);
  return counted(n, {.inputs = {noAxis, axis, axis}, .steps = axis});
}

/// y[..., i, ...] = table[..., indices[..., i, ...], ...]
const Operator takeOperator{
    .name = "Take",
    .domain = ownDomain,
    .inputs = {2},
    .infer = [](const Node& n) { return inShape(n, lookupShape(n)); },
    .gradient =
        [](const Node& n, Value dy) {
          return call(addAtOperator, {zerosWithRowsOf(n.input(0)), n.input(1), dy}, n.attributes());
        },
    .lower =
        [](const Node& n, Lowering& l) {
          return poplibs::gatherAlong(l.graph, l.inputs[0], l.inputs[1], n.axis(), {outOfRange(n)},
                                      l.program, l.name);
        },
    .keptAxes =
        [](const Node& n, std::size_t input) {
          return input == 0 ? allButItsAxis(n, input) : pointByPoint(n, input);
        },
    .takesLiveRows = true,
    .withExtents = takeWithExtents,
};

/// The table, with each update added where Take would have read it.
const Operator addAtOperator{
    .name = "AddAt",
    .domain = ownDomain,
    .inputs = {3},
    .infer =
        [](const Node& n) {
          requireSameType(n.input(0), n.input(2));
          require(n.input(2).shape() == lookupShape(n),
                  "the updates must have the shape {}, but have {}", lookupShape(n),
                  n.input(2).shape());
          return n.input().info();
        },
    .gradient =
        [](const Node& n, Value dy) {
          return Values{dy, {}, call(takeOperator, {dy, n.input(1)}, n.attributes())};
        },
    .lower =
        [](const Node& n, Lowering& l) {
          poplar::Tensor table = l.duplicate(l.inputs[0]);
          poplibs::scatterAlong(l.graph, table, l.inputs[1], l.inputs[2], n.axis(),
                                {program::Reducer::Add, outOfRange(n)}, l.program, l.name);
          return table;
        },
    .keptAxes = allButItsAxis,
    .takesLiveRows = true,
    .withExtents = addAtWithExtents,
};

Value gather(const Node& n) {
  const Value table = n.input(0);
  const Value indices = n.input(1);
  const std::int64_t axis = n.axis(0);
  if (const std::optional<Extent> extent = extentOf(indices); extent && extent->axis > 0) {
    // The live indices make one list only if their axis comes first.
    const Value y =
        abele::gather(table, transpose(indices, movingAxis(indices.rank(), extent->axis, 0)), axis);
    return transpose(y, movingAxis(y.rank(), axis, axis + extent->axis));
  }
  Shape shape = table.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  const Value y = reshape(take(table, listAlong(indices, axis, table.rank()), axis), shape);
  // A fixed entry of a shape that has a live one too.
  const bool readsShape =
      table.producer("Concat") != nullptr && !table->isConstant() && indices->isConstant();
  const Array fixed = readsShape && !extentOf(y) ? valueIfFixed(y) : Array();
  return fixed ? constant(n.graph(), fixed) : y;
}

Value firstEntries(Value x, std::int64_t axis, Value count) {
  if (isSameCount(sizeAlong(x, axis), count)) return x;
  return stridedSlice({x, {}, reshape(count, {1})}, {{"axes", Axes{axis}}, {"starts", Shape{0}}});
}

/// Along the other axes, the indices may be shorter than the data.
Value gatherElements(const Node& n) {
  Value table = n.input(0);
  const Value indices = n.input(1);
  for (const std::int64_t axis : otherAxes({n.axis(0)}, std::min(table.rank(), indices.rank()))) {
    table = isLiveAlong(indices, {axis}) ? firstEntries(table, axis, sizeAlong(indices, axis))
                                         : slice(table, axis, 0, indices.shape()[axis]);
  }
  return take(table, indices, n.axis(0));
}

/// (indices, depth, [off, on]). An index that is out of range turns nothing on.
Value oneHot(const Node& n) {
  const std::int64_t depth = n.integer("depth");
  const Value values = n.input(2);
  require(depth > 0, "the depth must be positive, but is {}", depth);
  require(values.shape() == Shape{2}, "the values must be [off, on], but have the shape {}",
          values.shape());
  const std::int64_t axis = normaliseAxis(n.integer("axis", -1), n.input().rank() + 1);
  Value indices = unsqueeze(cast(n.input(), DataType::INT64), axis);
  if (n.opset() >= 11) indices = where(less(indices, 0), indices + depth, indices);
  return where(equal(indices, iota(n.graph(), depth, axis, indices.rank())), slice(values, 0, 1, 2),
               slice(values, 0, 0, 1));
}

/// Coordinates along the last axis of `indices`, as positions in the row-major order of these axes.
Value flatPositions(Value indices, Value data, const Axes& axes) {
  require(isInteger(indices.type()), "the indices must be integers, but are {}", indices.type());
  const Values coordinates = unstack(indices, -1);
  Value positions =
      filled(indices.graph(), {DataType::INT64, indices.sizes(0, indices.rank() - 1)}, 0);
  if (!coordinates.empty()) positions = withRowsOf(coordinates[0], positions);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t size = data.shape()[axes[i]];
    const Value length = sizeAlong(data, axes[i]);
    const Value given = cast(coordinates[i], DataType::INT64);
    // Looking a coordinate up checks it. Zeros take no memory, and no time in a loop's turn.
    const Value zeros = filled(data.graph(), {DataType::INT64, {size}}, 0);
    const Value zero = gather(markLive(zeros, 0, length), given);
    positions = positions * size + where(less(given, 0), given + length, given) + zero;
  }
  return reshape(positions, {positions.size()});
}

/// The data as [batch, indexed, rest] and the indices to match, for the ND operators.
struct Addressed {
  Value table;
  Value positions;
  Shape resultShape;

  Addressed(Value data, Value indices, std::int64_t batchAxes) {
    require(0 <= batchAxes && batchAxes < indices.rank() &&
                batchAxes + indices.shape().back() <= data.rank() &&
                data.sizes(0, batchAxes) == indices.sizes(0, batchAxes),
            "indices of shape {} do not fit data of shape {}", indices.shape(), data.shape());
    const std::int64_t end = batchAxes + indices.shape().back();
    const std::int64_t batch = elementCount(data.sizes(0, batchAxes));
    const Axes indexed = axisRange(batchAxes, end);
    table = reshape(isLiveAlong(data, indexed) ? atBound(data) : data,
                    {batch, elementCount(data.sizes(batchAxes, end)),
                     elementCount(data.sizes(end, data.rank()))});
    positions = reshape(flatPositions(indices, data, indexed),
                        {batch, elementCount(indices.sizes(batchAxes, indices.rank() - 1)), 1});
    resultShape = concatenated(indices.sizes(0, indices.rank() - 1), data.sizes(end, data.rank()));
  }
};

Value gatherNd(const Node& n) {
  const Addressed at(n.input(0), n.input(1), n.integer("batch_dims", 0));
  return reshape(take(at.table, at.positions, 1), at.resultShape);
}

Value scatterNd(const Node& n) {
  Values given{n.input(1), n.input(2)};
  for (std::int64_t axis = 0; axis < std::min(given[0].rank() - 1, given[1].rank()); ++axis)
    matchSizes(given, {axis, axis});
  const Addressed at(n.input(0), given[0], 0);
  require(given[1].shape() == at.resultShape, "the updates must have the shape {}, but have {}",
          at.resultShape, given[1].shape());
  const Value updates = reshape(given[1], {1, at.positions.size(), at.table.shape()[2]});
  const Value result =
      scatterElements(at.table, at.positions, updates, 1, n.text("reduction", "none"));
  return withRowsOf(n.input(), reshape(result, n.input().shape()));
}

/// One value for each index of an axis, to broadcast against x.
Value along(std::int64_t axis, Value values, Value x) {
  Shape shape(x.rank(), 1);
  shape[axis] = x.shape()[axis];
  return reshape(values, shape);
}

Value tensorScatter(const Node& n) {
  const Value cache = n.input(0);
  const Value update = n.input(1);
  const std::int64_t axis = n.axis(-2);
  const std::string mode = n.oneOf("mode", {"linear", "circular"}, "linear");
  require(update.rank() == cache.rank(), "the update {} must have the rank of the cache {}",
          update.shape(), cache.shape());
  Value positions = iota(n.graph(), update.shape()[axis], axis, cache.rank());
  if (n.input(2)) positions = positions + along(0, n.input(2), cache);
  if (mode == "circular") positions = mod(positions, scalarLike(positions, cache.shape()[axis]));
  return scatterElements(cache, positions, update, axis);
}

Value reverseSequence(const Node& n) {
  const Value x = n.input();
  const Axes axes =
      normaliseAxes({n.integer("time_axis", 0), n.integer("batch_axis", 1)}, x.rank());
  const Value time = iota(n.graph(), x.shape()[axes[0]], axes[0], x.rank());
  const Value lengths = along(axes[1], n.input(1), x);
  return take(x, where(less(time, lengths), lengths - 1 - time, time), axes[0]);
}

}  // namespace

Operators indexing() {
  return {
      takeOperator,
      addAtOperator,
      formula("Gather", {2}, gather).with(&Operator::takesLiveRows),
      formula("GatherElements", {2}, gatherElements).with(&Operator::takesLiveRows),
      formula("OneHot", {3}, oneHot).with(&Operator::takesLiveRows).withStatic({{1, "depth"}}),
      formula("GatherND", {2}, gatherNd).with(&Operator::takesLiveRows),
      formula("ScatterND", {3}, scatterNd).with(&Operator::takesLiveRows),
      formula("TensorScatter", {2, 3}, tensorScatter),
      formula("ReverseSequence", {2}, reverseSequence),
  };
}

}  // namespace abele::ops
