#include "graph/ops/live_shapes.hpp"

#include <algorithm>
#include <cmath>

#include "graph/ir/functions.hpp"
#include "graph/ir/registry.hpp"
#include "graph/ir/size_ranges.hpp"

namespace abele::ops {
namespace {

/// One entry of a list of sizes or of limits.
struct ListEntry : SizeRange {
  Value list;
  std::int64_t place = 0;

  /// As an INT64 of rank 0. A count that has only been passed around is that very Value.
  Value value() const {
    if (const auto number = known())
      return scalar(list.graph(), DataType::INT64, static_cast<double>(*number));
    const bool isSource = source && factor == 1 && offset == 0;
    const Value from = isSource ? source : list;
    const std::int64_t at = isSource ? index : place;
    const Value one = from.size() == 1 ? from : slice(reshape(from, {from.size()}), 0, at, at + 1);
    return reshape(cast(one, DataType::INT64), {});
  }
};

std::vector<ListEntry> entriesOfList(Value list) {
  require(!extentOf(list), "the length of '{}' must be known before the model runs", list->id);
  std::vector<ListEntry> entries;
  for (const SizeRange& range : rangesIn(list))
    entries.push_back({range, list, std::ssize(entries)});
  return entries;
}

std::vector<ListEntry> entriesOfInput(const Node& n, std::size_t index, std::string_view name) {
  const Value list = givenInput(n, index, name);
  require(isInteger(list.type()) || list.size() == 0, "'{}' must be a list of integers", name);
  return entriesOfList(list);
}

/// A formula states a live axis by its bound, where a model states the true size.
bool statesBounds(const Node& n) { return n.opset() == newestOpset && !n.input(1); }

std::int64_t boundOfSize(double most, std::string_view what) {
  require(most < 0x1p53,
          "{} must be known before the model runs, or be bounded by the size of some tensor", what);
  return static_cast<std::int64_t>(std::max(most, 0.0));
}

Value timesInteger(Value count, std::int64_t factor) { return count * static_cast<double>(factor); }

// Reshape

std::int64_t elementsBefore(const Shape& shape, std::int64_t axis) {
  return elementCount(pick(shape, axisRange(0, axis)));
}

/// The count of an axis after it has been joined to those behind it, or parted from them again.
Value regroupedCount(Value count, std::int64_t from, std::int64_t to) {
  if (to % from == 0) return timesInteger(count, to / from);
  while (count.producer("Check") != nullptr) count = count->getProducer()->inTensor(0);
  const Op* product = count.producer("Mul");
  const auto factor = static_cast<std::int64_t>(
      product != nullptr ? Node(*product).input(1).scalar().value_or(0) : 0);
  if (factor <= 0 || factor * to % from != 0) return {};
  return timesInteger(Node(*product).input(0), factor * to / from);
}

/// The live axis becomes the first one that has as many elements before it.
Values reshapeBounds(const Node& n, const Extent& extent) {
  const Value x = n.input();
  const Shape shape = n.ints("shape");
  const std::int64_t bound = x.shape()[extent.axis];
  const std::int64_t before = elementsBefore(x.shape(), extent.axis);
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] < 2 || elementsBefore(shape, axis) != before) continue;
    if (shape[axis] == bound) return counted(n, {{extent.axis}, axis});
    const Value count = regroupedCount(extent.count, bound, shape[axis]);
    if (count) return markLive(reshape(atBound(x), shape), axis, count);
  }
  fail("it would regroup axis {} of '{}', whose size is known only at run time", extent.axis,
       x->id);
}

/// For a live axis with other elements before it than it had. Each live element is looked up.
Value regathered(Value x, const Extent& extent, const Shape& shape, const Extent& wanted) {
  Graph& graph = x.graph();
  const std::int64_t before = elementsBefore(shape, wanted.axis);
  const std::int64_t after =
      elementCount(pick(shape, axisRange(wanted.axis + 1, std::ssize(shape))));
  const Value rows = markLive(iota(graph, shape[wanted.axis], 1, 3), 1, wanted.count);
  const Value position = timesInteger(iota(graph, before, 0, 3) * wanted.count + rows, after) +
                         iota(graph, after, 2, 3);
  const std::int64_t row = elementCount(x.sizes(extent.axis + 1, x.rank()));
  const Value run = timesInteger(extent.count, row);
  const Value gap = static_cast<double>(x.shape()[extent.axis] * row) - run;
  const Value table = reshape(atBound(x), {x.size(), 1, 1});
  return reshape(take(table, position + position / run * gap, 0), shape);
}

/// The axis of the shape that is to be live, and its count for this input.
Extent extentAfterReshape(Value x, const Extent& extent, const Shape& shape) {
  const std::int64_t axis = std::ranges::find(shape, -1) - shape.begin();
  const std::int64_t others = elementCount(pick(shape, otherAxes({axis}, std::ssize(shape))));
  const std::int64_t row = x.size() / x.shape()[extent.axis];
  require(others > 0 && row > 0, "cannot reshape {} to {}", x.shape(), shape);
  if (const Value count = regroupedCount(extent.count, others, row)) return {axis, count};
  const Value total = timesInteger(extent.count, row);
  const Value each = scalarLike(total, static_cast<double>(others));
  return {axis, checked(total / each, equal(remainder(total, each), 0),
                        "cannot reshape {} elements to a multiple of {}", {total, each})};
}

// Slice

/// ONNX's rule for a limit. Going backwards the last index is size - 1, and -1 is past the first.
Value resolvedLimit(const ListEntry& limit, Value size, double lowest, bool backwards) {
  Value index = limit.value();
  if (limit.least < 0) index = where(less(index, 0), index + size, index);
  return minimum(maximum(index, scalarLike(index, lowest)), backwards ? size - 1 : size);
}

Value sliceAlong(Value x, std::int64_t axis, const ListEntry& start, const ListEntry& end,
                 std::int64_t step) {
  require(step != 0, "a step must not be 0");
  const bool isLive = isLiveAlong(x, {axis});
  const std::int64_t whole = x.shape()[axis];
  if (whole == 0) return x;
  const std::optional<std::int64_t> from = start.known();
  if (const std::optional<std::int64_t> to = end.known(); from && to && !isLive) {
    return stridedSlice(x, {{"axes", Axes{axis}},
                            {"starts", Shape{*from}},
                            {"ends", Shape{*to}},
                            {"steps", Shape{step}}});
  }
  step = std::clamp(step, -whole - 1, whole + 1);
  const bool backwards = step < 0;
  const auto stride = static_cast<double>(std::abs(step));
  const Value size = sizeAlong(x, axis);
  const Value first = resolvedLimit(start, size, 0, backwards);
  const Value last = resolvedLimit(end, size, backwards ? -1 : 0, backwards);
  const Value span = backwards ? first - last : last - first;

  auto longest = static_cast<double>(whole);
  const SizeRange& lower = backwards ? end : start;
  const SizeRange& upper = backwards ? start : end;
  const std::int64_t width = upper.above(lower).value_or(0);
  if (width > 0) longest = std::min(longest, static_cast<double>(width));
  if (lower.least >= 0 && upper.least >= 0)
    longest = std::clamp(upper.most - lower.least, 0.0, longest);
  if (lower.most < 0) longest = std::min(longest, -lower.least);
  const auto bound = static_cast<std::int64_t>(std::ceil(longest / stride));
  const Value count = clip((span + (stride - 1)) / stride, 0, static_cast<double>(bound));

  if (width > 0 && step == 1 && !isLive && start.least >= 0 &&
      end.most <= static_cast<double>(whole)) {
    return take(x, iota(x.graph(), width, axis, x.rank()) + start.value(), axis);
  }
  const Value table = isLive ? atBound(x) : x;
  if (from && *from >= 0 && step == 1)
    return markLive(slice(table, axis, *from, *from + bound), axis, count);
  const Value places = iota(x.graph(), bound, axis, x.rank());
  // A model squeezes x[i:i+1], or carries it through a loop. So it is of use only in a fixed shape.
  // But x[i-1:i] and x[i+1:i+2] are meant to be empty in a loop's first or last turn.
  const bool skirts = !isLive && start.offset != 0 && start.most - start.least < 0x1p53;
  if (width == 1 && !from && !skirts) {
    const Value index = checked(first, equal(count, 1),
                                "a slice of one entry starts at {}, where an axis of {} has none",
                                {start.value(), size});
    return take(table, places + index, axis);
  }
  return take(table, timesInteger(markLive(places, axis, count), step) + first, axis);
}

}  // namespace

Value givenInput(const Node& n, std::size_t index, std::string_view attribute) {
  if (n.input(index)) return n.input(index);
  const auto found = n.attributes().find(attribute);
  if (found != n.attributes().end() && std::holds_alternative<std::int64_t>(found->second))
    return constant(n.graph(), Array::of<std::int64_t>({1}, {n.integer(attribute)}));
  if (found != n.attributes().end() && std::holds_alternative<Shape>(found->second))
    return constant(n.graph(), Array::of({std::ssize(n.ints(attribute))}, n.ints(attribute)));
  return constant(n.graph(), n.array(attribute));
}

Value reshapeAround(Value x, const Shape& shape) {
  const std::optional<Extent> extent = extentOf(x);
  if (!extent) return reshape(x, shape);
  const Extent wanted = extentAfterReshape(x, *extent, shape);
  Shape bounds = shape;
  bounds[wanted.axis] = 1;
  bounds[wanted.axis] = std::max<std::int64_t>(x.size() / elementCount(bounds), 2);
  if (elementCount(bounds) != x.size() ||
      elementsBefore(bounds, wanted.axis) != elementsBefore(x.shape(), extent->axis)) {
    return regathered(x, *extent, bounds, wanted);
  }
  if (wanted.count == extent->count) return reshape(x, bounds);
  return markLive(reshape(atBound(x), bounds), wanted.axis, wanted.count);
}

Values reshapeWithExtents(const Node& n) {
  const Value x = n.input();
  const std::optional<Extent> extent = extentOf(x);
  if (extent && statesBounds(n)) return reshapeBounds(n, *extent);

  const std::vector<ListEntry> asked = entriesOfInput(n, 1, "shape");
  Shape shape;
  Axes open;
  for (std::int64_t axis = 0; axis < std::ssize(asked); ++axis) {
    const bool copies = asked[axis].known() == 0 && !n.flag("allowzero");
    require(!copies || axis < x.rank(), "the shape copies a dimension that {} does not have",
            x.shape());
    const bool varies = copies ? isLiveAlong(x, {axis}) : !asked[axis].known();
    if (varies) open.push_back(axis);
    shape.push_back(varies ? 1 : copies ? x.shape()[axis] : asked[axis].known().value_or(1));
  }
  const auto rest = std::ranges::find(shape, -1);
  const bool hasRest = rest != shape.end();
  require(open.size() + (hasRest && !extent ? 1 : 0) <= 1,
          "its 'shape' must be known before the model runs, but for one entry");
  if (open.empty() && hasRest) return reshapeAround(x, shape);
  const std::int64_t row = extent ? x.size() / x.shape()[extent->axis] : 0;
  if (open.empty()) {
    require(row > 0 && elementCount(shape) % row == 0, "cannot reshape rows of {} elements to {}",
            row, shape);
    return reshape(withFixedSize(x, elementCount(shape) / row), shape);
  }

  const ListEntry& given = asked[open[0]];
  if (hasRest && extent) {
    // As in x.view(len(x), -1). The entry is taken for a multiple of the count, and checked below.
    const double times = given.source == extent->count ? given.factor : 1;
    *rest = 1;
    const double left = static_cast<double>(row) / times / static_cast<double>(elementCount(shape));
    require(left >= 1 && left == std::trunc(left),
            "its 'shape' would give two axes whose sizes are known only at run time");
    *rest = static_cast<std::int64_t>(left);
  }
  shape[open[0]] = -1;
  const Value y = reshapeAround(x, shape);
  if (given.known()) return y;
  const Value size = sizeAlong(y, open[0]);
  const Value stated = given.value();
  if (isSameCount(size, stated)) return y;
  return checked(y, logicalOr(equal(stated, size), equal(stated, -1)),
                 "its 'shape' has the entry {} where the input's elements need {}", {stated, size});
}

Values expandWithExtents(const Node& n) {
  if (statesBounds(n)) return onKeptAxes(n);
  Value x = n.input();
  const std::vector<ListEntry> asked = entriesOfInput(n, 1, "shape");
  Shape shape;
  std::vector<Extent> added;
  const std::int64_t rank = std::max(x.rank(), std::ssize(asked));
  for (const ListEntry& entry : asked) {
    const std::int64_t fromEnd = std::ssize(asked) - entry.place;
    const std::int64_t own = x.rank() - fromEnd;
    if (const std::optional<std::int64_t> size = entry.known()) {
      if (*size != 1 && own >= 0 && isLiveAlong(x, {own})) x = withFixedSize(x, *size);
      shape.push_back(*size);
      continue;
    }
    Value stated = entry.value();
    if (own < 0 || x.shape()[own] == 1) {
      shape.push_back(boundOfSize(entry.most, "each entry of its 'shape'"));
      if (entry.least < 0)
        stated = checked(stated, less(-1, stated), "its 'shape' has the entry {}", stated);
      added.push_back({rank - fromEnd, stated});
      continue;
    }
    shape.push_back(1);
    const Value size = sizeAlong(x, own);
    if (isSameCount(size, stated)) continue;
    x = checked(x, logicalOr(equal(stated, size), equal(stated, 1)),
                "an axis of size {} cannot be expanded to {}", {size, stated});
  }
  x = expand(x, requireBroadcast(x.shape(), shape));
  for (const Extent& extent : added) x = markLive(x, extent.axis, extent.count);
  return x;
}

Values sliceWithExtents(const Node& n) {
  Value x = n.input();
  const std::optional<Extent> extent = extentOf(x);
  if (!n.input(1) && !n.input(2) && extent &&
      n.op().definition->keptAxes(n, 0)[extent->axis] != noAxis) {
    return onKeptAxes(n);
  }
  const std::vector<ListEntry> starts = entriesOfInput(n, 1, "starts");
  const std::vector<ListEntry> ends = entriesOfInput(n, 2, "ends");
  const Axes axes = normaliseAxes(n.ints("axes", axisRange(0, std::ssize(starts))), x.rank());
  const Shape steps = n.ints("steps", Shape(starts.size(), 1));
  require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "its starts, ends, axes and steps must have one length");
  for (std::size_t i = 0; i < axes.size(); ++i)
    x = sliceAlong(x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

/// The parts are joined at their bounds, and a lookup then steps over the dead rows between them.
Values concatWithExtents(const Node& n) {
  const std::int64_t axis = n.axis();
  Values parts = n.inputs();
  if (std::ranges::none_of(parts, [&](Value part) { return isLiveAlong(part, {axis}); })) {
    return onKeptAxes(n);
  }
  Values sizes;
  for (Value& part : parts) {
    require(part.rank() == n.input().rank(), "shapes {} and {} must have one rank",
            n.input().shape(), part.shape());
    sizes.push_back(sizeAlong(part, axis));
    if (isLiveAlong(part, {axis})) part = atBound(part);
  }
  const Value joined = concat(parts, axis);
  Value places =
      markLive(iota(n.graph(), joined.shape()[axis], axis, joined.rank()), axis, sumOf(sizes));
  double start = 0;
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    const auto bound = static_cast<double>(parts[i].shape()[axis]);
    if (!sizes[i]->isConstant())
      places = where(less(places, sizes[i] + start), places, places + (bound - sizes[i]));
    start += bound;
  }
  return take(joined, places, axis);
}

Values rangeWithExtents(const Node& n) {
  const Value start = givenInput(n, 0, "start");
  const Value limit = givenInput(n, 1, "limit");
  const double delta = n.real("delta");
  require(start.size() == 1 && limit.size() == 1 && delta != 0,
          "it needs one start, one limit, and a delta that is not 0");
  const ListEntry from = entriesOfList(start)[0];
  const ListEntry to = entriesOfList(limit)[0];
  const std::optional<std::int64_t> width = to.above(from);
  const double reach = width       ? static_cast<double>(*width)
                       : delta > 0 ? to.most - from.least
                                   : to.least - from.most;
  Value steps = iota(n.graph(), boundOfSize(std::ceil(reach / delta), "its 'limit'"));
  if (!width && from.known() == 0 && delta == 1 && to.least >= 0 && isInteger(limit.type())) {
    steps = markLive(steps, 0, to.value());
  } else if (!width) {
    const Value count =
        ceil((cast(limit, DataType::DOUBLE) - cast(start, DataType::DOUBLE)) / delta);
    steps = markLive(steps, 0, maximum(count, scalarLike(count, 0)));
  }
  return reshape(start, {}) +
         cast(steps, start.type()) * constant(n.graph(), n.array("delta").reshaped({}));
}

}  // namespace abele::ops
