// Operators that follow the order along one axis.

#include "poplibs/ordering.hpp"

#include <algorithm>
#include "graph/ir/op_lowering.hpp"
#include "graph/ir/size_ranges.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/live_shapes.hpp"

namespace abele::ops {
namespace {

/// Dead rows get the key that comes last, and a live row with that key stays ahead of them.
Values topKWithExtents(const Node& n) {
  const std::int64_t axis = n.axis(-1);
  Value x = n.input();
  const bool isLive = isLiveAlong(x, {axis});
  if (!isLive && !n.input(1)) return onKeptAxes(n);
  const Value given = givenInput(n, 1, "k");
  require(isInteger(given.type()) && given.size() == 1, "'k' must be one integer");
  const Value k = reshape(cast(given, DataType::INT64), {});
  const Value size = sizeAlong(x, axis);
  using Limits = std::numeric_limits<double>;
  const double greatest = isFloat(x.type()) ? Limits::quiet_NaN() : Limits::infinity();
  if (isLive) x = withDeadRows(x, n.flag("largest", true) ? -Limits::infinity() : greatest);
  x = checked(x, logicalAnd(less(-1, k), lessOrEqual(k, size)),
              "it cannot take {} elements from an axis of {}", {k, size});
  const double most = std::clamp(rangesIn(k)[0].most, 0.0, static_cast<double>(x.shape()[axis]));
  Attributes attributes = n.attributes();
  attributes["k"] = n.input(1) ? static_cast<std::int64_t>(most) : n.integer("k");
  Values results = emit(n.graph(), *n.op().definition, x, attributes, 2);
  for (Value& result : results) result = markLive(result, axis, k);
  return results;
}

/// The results are sorted whether or not the node asks for that.
const Operator topKOperator{
    .name = "TopK",
    .inputs = {1, 2},
    .staticInputs = {{1, "k", true}},
    .infer =
        [](const Node& n) {
          Shape shape = n.input().shape();
          const std::int64_t k = n.integer("k");
          require(0 <= k && k <= shape[n.axis(-1)], "axis {} of {} does not have {} elements",
                  n.axis(-1), shape, k);
          shape[n.axis(-1)] = k;
          return Several<TensorInfo>{inShape(n, shape), TensorInfo(DataType::INT64, shape)};
        },
    .gradient = [](const Node& n,
                   Value dy) { return addAt(zerosLike(n.input()), n.output(1), dy, n.axis(-1)); },
    .lower =
        [](const Node& n, Lowering& l) {
          const auto [values, indices] =
              poplibs::topK(l.graph, l.inputs[0], n.axis(-1), n.integer("k"),
                            n.flag("largest", true), l.program, l.name);
          return Several<poplar::Tensor>{values, indices};
        },
    .keptAxes = allButItsAxis,
    .withExtents = topKWithExtents,
};

const Operator cumSum{
    .name = "CumSum",
    .inputs = {1, 2},
    .staticInputs = {{1, "axis"}},
    .infer =
        [](const Node& n) {
          n.axis();
          return n.input().info();
        },
    .gradient =
        [](const Node& n, Value dy) {
          Attributes attributes = n.attributes();
          attributes["reverse"] = std::int64_t{!n.flag("reverse")};
          return call(*n.op().definition, dy, attributes);
        },
    .lower =
        [](const Node& n, Lowering& l) {
          return poplibs::cumulativeSum(l.graph, l.inputs[0], n.axis(),
                                        {n.flag("exclusive"), n.flag("reverse")}, l.program,
                                        l.name);
        },
    .keptAxes = allButItsAxis,
    .withExtents = [](const Node& n) { return withNeutralRows(n, n.axis(), 0); },
};

}  // namespace

Operators ordering() { return {topKOperator, cumSum}; }

}  // namespace abele::ops
