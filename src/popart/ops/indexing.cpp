// Operators that read or write at places that a tensor of indices gives.

#include "popart/lowering/lowering.hpp"
#include "popart/ops/elementwise.hpp"
#include "popart/ops/families.hpp"
#include "poplibs/lookup.hpp"

namespace abele::ops {
namespace {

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
const Operator take{
    .name = "Take",
    .domain = ownDomain,
    .inputs = {2},
    .infer = [](const Node& n) { return TensorInfo(n.input().type(), lookupShape(n)); },
    .gradient =
        [](const Node& n, Value dy) {
          return call("AddAt", {zerosLike(n.input(0)), n.input(1), dy}, n.attributes());
        },
    .lower =
        [](const Node& n, Lowering& l) {
          return poplibs::gatherAlong(l.graph, l.inputs[0], l.inputs[1], n.axis(), {outOfRange(n)},
                                      l.program, l.name);
        },
};

/// The table, with each update added where Take would have read it.
const Operator addAt{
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
          return Values{dy, {}, call("Take", {dy, n.input(1)}, n.attributes())};
        },
    .lower =
        [](const Node& n, Lowering& l) {
          poplar::Tensor table = l.duplicate(l.inputs[0]);
          poplibs::scatterAlong(l.graph, table, l.inputs[1], l.inputs[2], n.axis(),
                                {program::Reducer::Add, outOfRange(n)}, l.program, l.name);
          return table;
        },
};

Value gather(const Node& n) {
  const Value table = n.input(0);
  const Value indices = n.input(1);
  const std::int64_t axis = n.axis(0);
  Shape alongAxis(table.rank(), 1);
  alongAxis[axis] = indices.size();
  Shape shape = table.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return reshape(call("Take", {table, reshape(indices, alongAxis)}, {{"axis", axis}}), shape);
}

/// Along the other axes, the indices may be shorter than the data.
Value gatherElements(const Node& n) {
  Value table = n.input(0);
  const Value indices = n.input(1);
  for (const std::int64_t axis : otherAxes({n.axis(0)}, std::min(table.rank(), indices.rank()))) {
    table = slice(table, axis, 0, indices.shape()[axis]);
  }
  return call("Take", {table, indices}, {{"axis", n.axis(0)}});
}

/// (indices, depth, [off, on]). An index that is out of range turns nothing on.
Value oneHot(const Node& n) {
  const std::int64_t depth = n.integer("depth");
  const Value values = n.input(2);
  require(depth > 0, "the depth must be positive, but is {}", depth);
  require(values.shape() == Shape{2}, "the values must be [off, on], but have the shape {}",
          values.shape());
  const std::int64_t axis = normaliseAxis(n.integer("axis", -1), n.input().rank() + 1);
  Value indices = call("Unsqueeze", cast(n.input(), DataType::INT64), {{"axes", Axes{axis}}});
  if (n.opset() >= 11) indices = where(less(indices, 0), indices + depth, indices);
  return where(equal(indices, iota(n.graph(), depth, axis, indices.rank())), slice(values, 0, 1, 2),
               slice(values, 0, 0, 1));
}

}  // namespace

Operators indexing() {
  return {
      take,
      addAt,
      formula("Gather", {2}, gather),
      formula("GatherElements", {2}, gatherElements),
      {.name = "OneHot", .inputs = {3}, .staticInputs = {{1, "depth"}}, .expand = oneHot},
  };
}

}  // namespace abele::ops
