// Operators that read or write at places that a tensor of indices gives.

#include "core/limits.hpp"
#include "graph/ir/op_lowering.hpp"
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

/// y[..., i, ...] = table[..., indices[..., i, ...], ...]
const Operator takeOperator{
    .name = "Take",
    .domain = ownDomain,
    .inputs = {2},
    .infer = [](const Node& n) { return inShape(n, lookupShape(n)); },
    .gradient =
        [](const Node& n, Value dy) {
          return call(addAtOperator, {zerosLike(n.input(0)), n.input(1), dy}, n.attributes());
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
};

Value gather(const Node& n) {
  const Value table = n.input(0);
  const Value indices = n.input(1);
  const std::int64_t axis = n.axis(0);
  Shape shape = table.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return reshape(take(table, listAlong(indices, axis, table.rank()), axis), shape);
}

/// Along the other axes, the indices may be shorter than the data.
Value gatherElements(const Node& n) {
  Value table = n.input(0);
  const Value indices = n.input(1);
  for (const std::int64_t axis : otherAxes({n.axis(0)}, std::min(table.rank(), indices.rank()))) {
    table = slice(table, axis, 0, indices.shape()[axis]);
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

/// Coordinates along the last axis of `indices`, as positions in the row-major order of `shape`.
Value flatPositions(Value indices, const Shape& shape) {
  Value positions =
      filled(indices.graph(), {DataType::INT64, indices.sizes(0, indices.rank() - 1)}, 0);
  const Values coordinates = unstack(indices, -1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    // Looking a coordinate up checks it, and counts a negative one from the end.
    positions =
        positions * shape[axis] + gather(iota(indices.graph(), shape[axis]), coordinates[axis]);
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
    table = reshape(data, {batch, elementCount(data.sizes(batchAxes, end)),
                           elementCount(data.sizes(end, data.rank()))});
    positions = reshape(flatPositions(indices, data.sizes(batchAxes, end)),
                        {batch, elementCount(indices.sizes(batchAxes, indices.rank() - 1)), 1});
    resultShape = concatenated(indices.sizes(0, indices.rank() - 1), data.sizes(end, data.rank()));
  }
};

Value gatherNd(const Node& n) {
  const Addressed at(n.input(0), n.input(1), n.integer("batch_dims", 0));
  return reshape(take(at.table, at.positions, 1), at.resultShape);
}

Value scatterNd(const Node& n) {
  const Addressed at(n.input(0), n.input(1), 0);
  require(n.input(2).shape() == at.resultShape, "the updates must have the shape {}, but have {}",
          at.resultShape, n.input(2).shape());
  const Value updates = reshape(n.input(2), {1, at.positions.size(), at.table.shape()[2]});
  return reshape(scatterElements(at.table, at.positions, updates, 1, n.text("reduction", "none")),
                 n.input().shape());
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

/// INT64 [rank, count]: where the entries that are not zero lie.
Value coordinatesOfNonZero(Graph& graph, const Array& array) {
  const Shape shape = array.shape().empty() ? Shape{1} : array.shape();
  const Shape strides = rowMajorStrides(shape);
  const Array flags = array.as(DataType::BOOL);
  const auto count = std::count(flags.data<bool>(), flags.data<bool>() + flags.size(), true);
  requireMemory(2.0 * sizeof(std::int64_t) * shape.size() * count, "its result");
  Shape coordinates;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    for (std::int64_t i = 0; i < flags.size(); ++i) {
      if (flags.data<bool>()[i]) coordinates.push_back(i / strides[axis] % shape[axis]);
    }
  }
  const Shape size{std::ssize(shape), count};
  return slice(constant(graph, Array::of(size, coordinates)), 0, 0, std::ssize(array.shape()));
}

Value compress(const Node& n) {
  const Value x = n.has("axis") ? n.input() : reshape(n.input(), {n.input().size()});
  const Array condition = n.array("condition");
  require(condition.shape().size() == 1, "the condition must be a list, but has the shape {}",
          condition.shape());
  const Value kept = coordinatesOfNonZero(n.graph(), condition);
  return gather(x, reshape(kept, {kept.size()}), n.integer("axis", 0));
}

}  // namespace

Operators indexing() {
  return {
      takeOperator,
      addAtOperator,
      formula("Gather", {2}, gather),
      formula("GatherElements", {2}, gatherElements),
      formula("OneHot", {3}, oneHot).withStatic({{1, "depth"}}),
      formula("NonZero", {},
              [](const Node& n) { return coordinatesOfNonZero(n.graph(), n.array("input")); })
          .withStatic({{0, "input"}}),
      formula("Compress", {2}, compress).withStatic({{1, "condition"}}),
      formula("GatherND", {2}, gatherNd),
      formula("ScatterND", {3}, scatterNd),
      formula("TensorScatter", {2, 3}, tensorScatter),
      formula("ReverseSequence", {2}, reverseSequence),
  };
}

}  // namespace abele::ops
