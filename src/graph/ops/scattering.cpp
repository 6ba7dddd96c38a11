// Operators that combine updates into a table, at places that a tensor of indices gives.

#include <limits>
#include <map>

#include "graph/ir/extent.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/window.hpp"
#include "poplibs/lookup.hpp"

namespace abele::ops {
namespace {

extern const Operator combineAt;

using program::Reducer;

Reducer reducerOf(const Node& n, const std::string& fallback) {
  static const std::map<std::string, Reducer> reducers{
      {"none", Reducer::None},    {"add", Reducer::Add}, {"sum", Reducer::Add},
      {"mul", Reducer::Multiply}, {"min", Reducer::Min}, {"max", Reducer::Max}};
  const std::string name = n.text("reduction", fallback);
  require(reducers.contains(name), "'reduction' must be none, add, sum, mul, min or max, but is {}",
          name);
  return reducers.at(name);
}

/// A table's entries, as indices of one shape pick them.
struct Places {
  Value indices;
  std::int64_t axis;

  Value read(Value table) const { return take(table, indices, axis); }
  Value combine(Reducer reducer, Value table, Value updates) const {
    if (reducer == Reducer::Add) return addAt(table, indices, updates, axis);
    return call(combineAt, {table, indices, updates},
                {{"axis", axis}, {"reducer", static_cast<std::int64_t>(reducer)}});
  }
};

Reducer storedReducer(const Node& n) { return static_cast<Reducer>(n.integer("reducer")); }

Values combineAtGradient(const Node& n, Value dy) {
  const Places at{n.input(1), n.axis()};
  const Value table = n.input(0);
  const Value updates = n.input(2);
  const auto counted = [&](Value flags) { return cast(flags, dy.type()); };
  if (storedReducer(n) == Reducer::None) {
    const Value taken = at.read(dy);  // First, so that the zeros can overwrite dy.
    return {at.combine(Reducer::None, dy, zerosWithRowsOf(updates)), {}, taken};
  }
  if (storedReducer(n) == Reducer::Multiply) {
    // Each factor gets the product of the others, which dividing cannot give at a zero.
    const Value isZero = equal(updates, 0);
    const Value nonZero = where(isZero, 1, updates);
    const Value zeros = at.read(at.combine(Reducer::Add, zerosWithRowsOf(table), counted(isZero)));
    const Value product = at.read(at.combine(Reducer::Multiply, dy * table, nonZero));
    return {at.combine(Reducer::Multiply, dy, updates),
            {},
            where(equal(zeros, counted(isZero)), product / nonZero, 0)};
  }
  // Equal extremes share the gradient.
  const Value stayed = equal(table, n.output());
  const Value won = equal(updates, at.read(n.output()));
  const Value share = dy / at.combine(Reducer::Add, counted(stayed), counted(won));
  return {where(stayed, share, 0), {}, where(won, at.read(share), 0)};
}

/// As AddAt, for the other reducers.
const Operator combineAt{
    .name = "CombineAt",
    .domain = ownDomain,
    .inputs = {3},
    .infer = [](const Node& n) { return findOperator(ownDomain, "AddAt", newestOpset)->infer(n); },
    .gradient = combineAtGradient,
    .lower =
        [](const Node& n, Lowering& l) {
          poplar::Tensor table = l.duplicate(l.inputs[0]);
          poplibs::scatterAlong(l.graph, table, l.inputs[1], l.inputs[2], n.axis(),
                                {storedReducer(n), program::OutOfRange::FromEnd}, l.program,
                                l.name);
          return table;
        },
    .keptAxes = allButItsAxis,
    .takesLiveRows = true,
    .withExtents =
        [](const Node& n) { return findOperator(ownDomain, "AddAt", newestOpset)->withExtents(n); },
};

/// Along the other axes, the indices may be shorter than the data.
Value scatterInto(Value table, const Places& at, Value updates, Reducer reducer) {
  for (const std::int64_t axis : otherAxes({at.axis}, std::min(table.rank(), updates.rank()))) {
    const std::int64_t used = updates.shape()[axis];
    const std::int64_t whole = table.shape()[axis];
    if (used >= whole || isLiveAlong(updates, {axis})) continue;
    const Value all = isLiveAlong(table, {axis}) ? atBound(table) : table;
    const Value size = sizeAlong(table, axis);
    const Value first =
        checked(slice(all, axis, 0, used), less(static_cast<double>(used - 1), size),
                "it has {} updates along an axis of {}",
                {scalarLike(size, static_cast<double>(used)), size});
    return withRowsOf(
        table,
        concat({scatterInto(first, at, updates, reducer), slice(all, axis, used, whole)}, axis));
  }
  return at.combine(reducer, table, updates);
}

/// The table's own entry counts among those that are averaged. Integers round down.
Value scatterMean(Value table, const Places& at, Value updates) {
  const DataType type = isFloat(table.type())    ? computeType(table.type())
                        : isSigned(table.type()) ? DataType::INT64
                                                 : DataType::UINT64;
  const auto ones = [&](Value like) {
    return withRowsOf(like, filled(like.graph(), {type, like.shape()}, 1));
  };
  Value sums = scatterInto(cast(table, type), at, cast(updates, type), Reducer::Add);
  const Value counts = scatterInto(ones(table), at, ones(updates), Reducer::Add);
  if (!isFloat(type)) sums = sums - mod(sums, counts);
  return cast(sums / counts, table.type());
}

Value scatterElements(const Node& n) {
  const Places at{n.input(1), n.axis(0)};
  if (n.text("reduction", "none") == "mean") return scatterMean(n.input(0), at, n.input(2));
  return scatterInto(n.input(0), at, n.input(2), reducerOf(n, "none"));
}

Value maxUnpool(const Node& n) {
  const Value x = n.input();
  const Shape field = fieldOf(x.shape());
  const program::Window window = windowOf(n, field, n.ints("kernel_shape"));
  require(n.input(1).shape() == x.shape(), "the indices must have the shape {}, but have {}",
          x.shape(), n.input(1).shape());
  Shape shape = x.shape();
  for (std::size_t axis = 0; axis < field.size(); ++axis) {
    shape[2 + axis] = lastStartOf(window, field, axis) + window.kernel[axis] -
                      window.padLower[axis] - window.padUpper[axis];
  }
  shape = n.ints("output_shape", shape);
  // Overlapping windows can name one place twice. Only the entry that stays takes its gradient.
  const Places at{reshape(n.input(1), {x.size()}), 0};
  const Value none = filled(n.graph(), {DataType::INT64, {elementCount(shape)}}, -1);
  const Value sources = at.combine(Reducer::Max, none, iota(n.graph(), x.size()));
  const Value entries = pad(reshape(x, {x.size()}), {0, 1});
  return reshape(Places{sources, 0}.read(entries), shape);
}

/// Adds each window's entries into the padded image, and then drops the padding.
Value columnsToImage(const Node& n) {
  const Value x = n.input();
  const Shape field = n.ints("image_shape");
  const program::Window window = windowOf(n, field, n.ints("block_shape"));
  const Shape blocks{elementCount(window.kernel), elementCount(outputField(window, field))};
  require(x.rank() == 3 && x.shape()[1] % blocks[0] == 0 && x.shape()[2] == blocks[1],
          "the input must be [batch, channels * {}, {}], but is {}", blocks[0], blocks[1],
          x.shape());
  const Shape planes{x.shape()[0], x.shape()[1] / blocks[0]};
  Shape padded;
  Value positions = filled(n.graph(), {DataType::INT64, blocks}, 0);
  for (std::size_t axis = 0; axis < field.size(); ++axis) {
    padded.push_back(window.padLower[axis] + field[axis] + window.padUpper[axis]);
    positions = positions * padded.back() + tapCoordinates(n.graph(), window, field, axis) +
                window.padLower[axis];
  }
  const Places at{reshape(positions, {1, 1, positions.size()}), 2};
  const Value zeros =
      filled(n.graph(), {x.type(), concatenated(planes, {elementCount(padded)})}, 0);
  const Value sums =
      at.combine(Reducer::Add, zeros, reshape(x, concatenated(planes, {positions.size()})));
  Value image = reshape(sums, concatenated(planes, padded));
  for (std::int64_t axis = 0; axis < std::ssize(field); ++axis) {
    image = slice(image, 2 + axis, window.padLower[axis], window.padLower[axis] + field[axis]);
  }
  return image;
}

/// An entry that no index names is 1 for a product, and otherwise 0.
Value scatterReduce(const Node& n) {
  const Value values = n.input(0);
  const Reducer reducer = reducerOf(n, "sum");
  Places at{n.input(1), n.axis(-1)};
  if (at.indices.rank() == 1) at.indices = listAlong(at.indices, at.axis, values.rank());
  Shape shape = values.shape();
  shape[at.axis] = n.integer("axis_size");
  Value table = filled(n.graph(), {values.type(), shape}, reducer == Reducer::Multiply ? 1 : 0);
  if (reducer == Reducer::Min || reducer == Reducer::Max) {
    // An entry that is named starts from the value that can least decide it.
    const Value start =
        detach((reducer == Reducer::Min ? maxOver : minOver)(values, axisRange(0, values.rank())));
    const double beyond =
        std::numeric_limits<double>::infinity() * (reducer == Reducer::Min ? 1 : -1);
    const Value neutral = isFloat(values.type()) ? scalarLike(values, beyond) : start;
    table = at.combine(Reducer::None, table, expand(neutral, values.shape()));
  }
  return at.combine(reducer, table, values);
}

}  // namespace

Operators scattering() {
  return {
      combineAt,
      formula("Scatter", {3}, scatterElements).with(&Operator::takesLiveRows),
      formula("ScatterElements", {3}, scatterElements).with(&Operator::takesLiveRows),
      formula("MaxUnpool", {2, 3}, maxUnpool).withStatic({{2, "output_shape"}}),
      formula("Col2Im", {3}, columnsToImage).withStatic({{1, "image_shape"}, {2, "block_shape"}}),
      formula("ScatterReduce", {2}, scatterReduce).in(graphcoreDomain),
  };
}

}  // namespace abele::ops
