// Operators whose values are known before the model runs.

#include <algorithm>
#include <cmath>

#include "graph/ir/functions.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/live_shapes.hpp"

namespace abele::ops {
namespace {

template <class T>
Array listOf(const std::vector<T>& values) {
  return Array::of({std::ssize(values)}, values);
}

Array constantValue(const Node& n) {
  if (n.has("value_int")) {
    // Node::integer would not give the very largest as they are.
    const auto* value = std::get_if<std::int64_t>(&n.attributes().at("value_int"));
    require(value != nullptr, "'value_int' must be one integer");
    return Array::of<std::int64_t>({}, {*value});
  }
  if (n.has("value_ints")) return listOf(n.ints("value_ints"));
  if (n.has("value_float"))
    return Array::of<double>({}, {n.real("value_float")}).as(DataType::FLOAT);
  if (n.has("value_floats")) return listOf(n.reals("value_floats")).as(DataType::FLOAT);
  return n.array("value");
}

Value shapeOfInput(const Node& n) {
  const std::int64_t rank = n.input().rank();
  const auto bound = [&](std::string_view name, std::int64_t fallback) {
    const std::int64_t axis = n.integer(name, fallback);
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const Axes axes = axisRange(bound("start", 0), bound("end", rank));
  if (!isLiveAlong(n.input(), axes))
    return constant(n.graph(), listOf(pick(n.input().shape(), axes)));
  Values sizes;
  for (const std::int64_t axis : axes) sizes.push_back(reshape(sizeAlong(n.input(), axis), {1}));
  return concat(sizes, 0);
}

Value constantOfShape(const Node& n) {
  const Array value = n.has("value") ? n.array("value") : Array(DataType::FLOAT, {});
  const Value element = constant(n.graph(), value.reshaped({}));
  return n.input() ? expandTo(element, n.input()) : expand(element, n.ints("shape"));
}

Value range(const Node& n) {
  const double steps = std::ceil((n.real("limit") - n.real("start")) / n.real("delta"));
  require(steps < 0x1p53, "a range from {} to {} by {} has no end", n.real("start"),
          n.real("limit"), n.real("delta"));
  const Value start = constant(n.graph(), n.array("start").reshaped({}));
  const Value delta = constant(n.graph(), n.array("delta").reshaped({}));
  const Value counts = iota(n.graph(), static_cast<std::int64_t>(std::max(steps, 0.0)));
  return start + cast(counts, start.type()) * delta;
}

/// Each element's row-major position.
const Operator positions{
    .name = "Positions",
    .domain = ownDomain,
    .inputs = {0},
    .infer = [](const Node& n) { return TensorInfo(DataType::INT64, n.ints("shape")); },
    .lower = [](const Node& n, Lowering& l) { return indices(l.graph, n.output().shape()); },
    .isView = true,
};

Value eyeLike(const Node& n) {
  const Shape& shape = n.input().shape();
  require(shape.size() == 2, "the input must be a matrix, but has the shape {}", shape);
  const Value diagonal = iota(n.graph(), shape[1], 1, 2) - iota(n.graph(), shape[0], 0, 2);
  return cast(equal(diagonal, n.integer("k", 0)), n.dataType("dtype", n.input().type()));
}

}  // namespace

Operators constants() {
  return {
      formula("Constant", {0}, [](const Node& n) { return constant(n.graph(), constantValue(n)); }),
      formula("Shape", {}, shapeOfInput)
          .with(&Operator::takesLiveRows)
          .with(&Operator::ignoresLastValues),
      formula(
          "Size", {},
          [](const Node& n) { return elementsAlong(n.input(), axisRange(0, n.input().rank())); })
          .with(&Operator::takesLiveRows)
          .with(&Operator::ignoresLastValues),
      // Zeros serve also where the values are left open.
      formula("Init", {0},
              [](const Node& n) {
                return filled(n.graph(), {n.dataType("data_type"), n.ints("shape")}, 0);
              })
          .in(graphcoreDomain),
      formula("ConstantOfShape", {}, constantOfShape)
          .withStatic({{0, "shape", true}})
          .with(&Operator::takesLiveRows),
      formula("Range", {3}, range)
          .withStatic({{0, "start", true}, {1, "limit", true}, {2, "delta"}})
          .with(&Operator::withExtents, rangeWithExtents),
      positions,
      formula("EyeLike", {}, eyeLike).with(&Operator::ignoresLastValues),
  };
}

}  // namespace abele::ops
