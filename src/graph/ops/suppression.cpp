// Non-maximum suppression. All images and classes choose their next box at once.

#include <algorithm>

#include "graph/ir/extent.hpp"
#include "graph/ir/functions.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ir/size_ranges.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/selecting.hpp"
#include "poplibs/lookup.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Reduce.hpp"
#include "popops/Zero.hpp"

namespace abele::ops {
namespace {

/// Whether box _1 to _4 overlaps box _5 to _8 by more than _9. Each is a lower and an upper corner.
Expr overlapsTooMuch() {
  const auto at = [](unsigned index) { return Expr(expr::PlaceHolder(index)); };
  const auto shared = [&](unsigned side) {
    return expr::Max(expr::Min(at(3 + side), at(7 + side)) - expr::Max(at(1 + side), at(5 + side)),
                     0);
  };
  const auto area = [&](unsigned box) {
    return (at(box + 2) - at(box)) * (at(box + 3) - at(box + 1));
  };
  const Expr both = shared(0) * shared(1);
  return expr::Gt(both / (area(1) + area(5) - both), at(9));
}

poplar::Tensor lowerSuppress(const Node& n, Lowering& l) {
  using popops::Operation;
  const auto count = static_cast<double>(n.input().shape()[2]);
  const poplar::Tensor positions = indices(l.graph, {n.input().shape()[2]});
  const poplar::Tensor open = l.duplicate(l.inputs[0]);
  poplar::Tensor kept = l.allocate(n.output().info());
  const poplar::Tensor turn = l.allocate({DataType::INT64, {}});
  popops::zero(l.graph, kept, l.program, l.name);
  popops::zero(l.graph, turn, l.program, l.name);

  poplar::program::Sequence test;
  const poplar::Tensor openPositions =
      popops::map(l.graph, expr::Select(_2, count, _1), {open, positions}, test, l.name);
  const poplar::Tensor best =
      popops::reduce(l.graph, openPositions, {2}, Operation::MIN, test, l.name).expand({2});
  const poplar::Tensor first =
      popops::reduce(l.graph, best, {0, 1, 2}, Operation::MIN, test, l.name);
  const poplar::Tensor goesOn =
      popops::map(l.graph, expr::And(expr::Lt(_1, count), expr::Lt(_2, _3)),
                  {first, turn, l.inputs[1]}, test, l.name);

  poplar::program::Sequence body;
  std::vector<poplar::Tensor> operands(l.inputs.begin() + 3, l.inputs.end());
  for (std::size_t i = 0; i < 4; ++i) {
    operands.push_back(poplibs::gatherAlong(l.graph, operands[i], best, 2,
                                            {program::OutOfRange::Skip}, body, l.name));
  }
  operands.push_back(l.inputs[2]);
  const poplar::Tensor covered = popops::map(l.graph, overlapsTooMuch(), operands, body, l.name);
  const poplar::Tensor chosen =
      popops::map(l.graph, expr::Equal(_1, _2), {best, positions}, body, l.name);
  popops::mapInPlace(l.graph, expr::Or(_1, _2), {kept, chosen}, body, l.name);
  popops::mapInPlace(l.graph, expr::And(_1, expr::Not(expr::Or(_2, _3))), {open, chosen, covered},
                     body, l.name);
  popops::mapInPlace(l.graph, _1 + 1, {turn}, body, l.name);
  l.program.add(poplar::program::RepeatWhileTrue(test, goesOn, body, l.name));
  return kept;
}

/// (candidates, the most to keep, the threshold, four coordinates) gives the candidates that stay.
/// All but the two numbers are [images, classes, boxes], with the best box first.
const Operator suppress{
    .name = "Suppress",
    .domain = ownDomain,
    .inputs = {7},
    .infer = likeInput,
    .lower = lowerSuppress,
};

/// The lower corners of [images, 1, boxes, 4] boxes, and then the upper ones.
Values cornersOf(Value boxes, bool areCentred) {
  const Value a = slice(boxes, 3, 0, 2);
  const Value b = slice(boxes, 3, 2, 4);
  const Values corners =
      areCentred ? Values{a - b / 2, a + b / 2} : Values{minimum(a, b), maximum(a, b)};
  return splitEvenly(concat(corners, 3), 3, 4);
}

Value nonMaxSuppression(const Node& n) {
  Graph& graph = n.graph();
  Values given{widen(n.input(0)), widen(n.input(1))};
  requireFloat(given[0]);
  requireFloat(given[1]);
  const auto requireFit = [&](bool fits) {
    require(
        fits,
        "it needs boxes [images, boxes, 4] and scores [images, classes, boxes], but has {} and {}",
        n.input(0).shape(), n.input(1).shape());
  };
  requireFit(given[0].rank() == 3 && given[1].rank() == 3 && given[0].shape()[2] == 4);
  require(!isLiveAlong(given[0], {0, 2}) && !isLiveAlong(given[1], {0, 1}),
          "of its inputs' sizes only the number of boxes may be known only at run time");
  const Value count = matchSizes(given, {1, 2});
  const Shape shape = given[1].shape();
  requireFit(given[0].sizes(0, 2) == Shape{shape[0], shape[2]});
  if (given[1].size() == 0) return filled(graph, {DataType::INT64, {0, 3}}, 0);
  const auto setting = [&](std::size_t index, DataType type) {
    return n.input(index) ? cast(reshape(n.input(index), {}), type) : scalar(graph, type, 0);
  };

  // Dead boxes come last, since the order of equal scores is kept.
  const Value scores = withDeadRows(given[1], -std::numeric_limits<double>::infinity());
  const Values sorted = topK(scores, sizeAlong(scores, 2), /*largest=*/true);
  const Value order = sorted[1];
  Value candidates = filled(graph, {DataType::BOOL, shape}, 1);
  if (n.input(4)) candidates = less(setting(4, scores.type()), sorted[0]);
  if (count) candidates = logicalAnd(candidates, less(order, count));
  const Value limit = setting(2, DataType::INT64);
  Values inputs{candidates, limit, setting(3, given[0].type())};
  for (const Value coordinate :
       cornersOf(unsqueeze(withDeadRows(given[0], 0), 1), n.flag("center_point_box")))
    inputs.push_back(take(squeeze(coordinate, {3}), order, 2));

  Value places = placesWhere(reshape(call(suppress, inputs), {order.size()}));
  if (const std::optional<Extent> extent = extentOf(places)) {
    const double each = std::clamp(rangesIn(limit)[0].most, 0.0, static_cast<double>(shape[2]));
    const std::int64_t most = shape[0] * shape[1] * static_cast<std::int64_t>(each);
    places = markLive(slice(atBound(places), 0, 0, most), 0, extent->count);
  }
  places = unsqueeze(places, 1);
  const Value list = places / static_cast<double>(shape[2]);
  const Value classes = scalarLike(list, static_cast<double>(shape[1]));
  return concat({list / classes, remainder(list, classes),
                 take(reshape(order, {order.size(), 1}), places, 0)},
                1);
}

}  // namespace

Operators suppression() {
  return {formula("NonMaxSuppression", {2, 5}, nonMaxSuppression).with(&Operator::takesLiveRows)};
}

}  // namespace abele::ops
