// Operators whose data decides how much they give.

#include "graph/ops/selecting.hpp"

#include "graph/ir/functions.hpp"
#include "graph/ir/unrolling.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/live_shapes.hpp"

namespace abele::ops {
namespace {

/// INT64 [rank, count]. It lies in memory as [count, rank], which is how exporters go on with it.
Value nonZero(const Node& n) {
  const Value x = givenInput(n, 0, "input");
  const Value places = placesWhere(reshape(withDeadRows(cast(x, DataType::BOOL), 0), {x.size()}));
  const Shape shape = x.rank() == 0 ? Shape{1} : x.shape();
  Value coordinates = unsqueeze(places, 1);
  if (shape.size() > 1) {
    const auto row = [&](const Shape& numbers) {
      return constant(n.graph(), Array::of({std::ssize(numbers)}, numbers));
    };
    coordinates = remainder(coordinates / row(rowMajorStrides(shape)), row(shape));
  }
  return transpose(slice(coordinates, 1, 0, x.rank()), {1, 0});
}

Value compress(const Node& n) {
  const Value condition = givenInput(n, 1, "condition");
  require(condition.rank() == 1, "the condition must be a list, but has the shape {}",
          condition.shape());
  const Value x = n.has("axis") ? n.input() : reshapeAround(n.input(), {-1});
  return gather(x, placesWhere(cast(condition, DataType::BOOL)), n.integer("axis", 0));
}

/// The positions of a list's entries, from the least to the greatest. Equal ones keep their order.
Value ascendingOrder(Value list) { return topK(list, sizeAlong(list, 0), /*largest=*/false)[1]; }

/// The permutation that undoes this one.
Value inverseOrder(Value order) {
  const Value positions = positionsAlong(order, 0);
  return scatterElements(positions, order, positions, 0);
}

/// The rows are sorted by each column in turn, from the last. Equal rows are then neighbours.
Values unique(const Node& n) {
  const Value x = n.has("axis") ? n.input() : reshapeAround(n.input(), {-1});
  const std::int64_t axis = n.has("axis") ? n.axis() : 0;
  const std::int64_t width = elementCount(pick(x.shape(), otherAxes({axis}, x.rank())));
  const Value rows = reshape(transpose(x, movingAxis(x.rank(), axis, 0)), {x.shape()[axis], width});
  const Value positions = squeeze(positionsAlong(rows, 0), {1});
  requireRoomForSteps(width);
  Value order = positions;
  for (std::int64_t column = width; column-- > 0;) {
    const Value keys = squeeze(slice(rows, 1, column, column + 1), {1});
    order = gather(order, ascendingOrder(gather(keys, order)));
  }
  const Value previous = gather(order, maximum(positions - 1, scalarLike(positions, 0)));
  const Value differs = logicalNot(equal(gather(rows, order), gather(rows, previous)));
  const Value isNew = logicalOr(squeeze(maxOver(differs, {1}), {1}), equal(positions, 0));

  Value firsts = gather(order, placesWhere(isNew));
  Value inverse = gather(cumulativeSum(cast(isNew, DataType::INT64), 0) - 1, inverseOrder(order));
  if (!n.flag("sorted", true)) {
    const Value byPlace = ascendingOrder(firsts);
    firsts = gather(firsts, byPlace);
    inverse = gather(inverseOrder(byPlace), inverse);
  }
  const Value counts = addAt(zerosWithRowsOf(firsts), inverse, zerosWithRowsOf(inverse) + 1, 0);
  return {gather(x, firsts, axis), firsts, inverse, counts};
}

}  // namespace

Value placesWhere(Value flags) {
  const std::int64_t size = flags.size();
  const Value positions = iota(flags.graph(), size);
  if (size == 0) return positions;
  flags = withDeadRows(flags, 0);
  const Value totals = cumulativeSum(cast(flags, DataType::INT64), 0);
  // The others all go to one place past the end.
  const Value targets = where(flags, totals - 1, static_cast<double>(size));
  const Value room = filled(flags.graph(), {DataType::INT64, {size + 1}}, 0);
  const Value places = slice(scatterElements(room, targets, positions, 0), 0, 0, size);
  return markLive(places, 0, slice(totals, 0, size - 1, size));
}

Operators selecting() {
  return takingLiveRows({
      formula("NonZero", {}, nonZero).withStatic({{0, "input", true}}),
      formula("Compress", {2}, compress).withStatic({{1, "condition", true}}),
      formula("Unique", {}, unique),
  });
}

}  // namespace abele::ops
