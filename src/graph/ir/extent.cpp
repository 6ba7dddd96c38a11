#include "graph/ir/extent.hpp"

#include <algorithm>

#include "graph/ir/evaluate.hpp"
#include "graph/ir/functions.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ir/registry.hpp"
#include "graph/ir/size_ranges.hpp"

namespace abele {
namespace {

poplar::Tensor firstInputItself(const Node& /*node*/, Lowering& l) { return l.inputs[0]; }

/// (x, count) gives x with a live axis.
const Operator liveView{
    .name = "Live",
    .domain = ownDomain,
    .inputs = {2},
    .infer = likeInput,
    .gradient =
        [](const Node& n, Value dy) {
          const Value live = markLive(dy, n.integer(liveOutputsAttribute), n.input(1));
          return withRowsOf(n.input(), withDeadRows(live, 0));
        },
    .lower = firstInputItself,
    .isView = true,
    .keptAxes = pointByPoint,
    .isCounted = true,
};

/// (x, its count) gives x without its live axis.
const Operator boundView{
    .name = "Bound",
    .domain = ownDomain,
    .inputs = {2},
    .infer = likeInput,
    .gradient = [](const Node& n, Value dy) { return withRowsOf(n.input(), dy); },
    .lower = firstInputItself,
    .isView = true,
    .keptAxes = pointByPoint,
    .isCounted = true,
};

/// (x, whether to fail, numbers...) gives x.
const Operator checkView{
    .name = "Check",
    .domain = ownDomain,
    .inputs = {2, Operator::any},
    .infer = likeInput,
    .gradient = [](const Node&, Value dy) { return dy; },
    .lower =
        [](const Node& n, Lowering& l) {
          std::vector<program::View> operands;
          for (std::size_t i = 1; i < l.inputs.size(); ++i) operands.push_back(l.view(i));
          append(l.program, [operands, trap = program::Trap{{n.text("message")}}, name = l.name](
                                program::Builder& b) { b.compute(trap, operands, {}, name); });
          return l.inputs[0];
        },
    .isView = true,
    .keptAxes = pointByPoint,
};

Value asInteger(Graph& graph, std::int64_t number) {
  return constant(graph, Array::of<std::int64_t>({}, {number}));
}

}  // namespace

Value markLive(Value x, std::int64_t axis, Value count) {
  const std::optional<Extent> old = extentOf(x);
  if (old && old->axis == axis && old->count == count) return x;
  count = reshape(cast(count, DataType::INT64), {});
  if (count->isConstant()) {
    const std::int64_t size = *evaluate(count)[0].data<std::int64_t>();
    return slice(isLiveAlong(x, {axis}) ? atBound(x) : x, axis, 0, size);
  }
  if (x.shape()[axis] == 0) return x;
  require(!old || old->axis == axis,
          "a tensor can have only one axis whose size is known only at run time, and this would "
          "have two");
  Shape shape = x.shape();
  shape[axis] = std::max<std::int64_t>(shape[axis], 2);
  return call(liveView, {expand(x, shape), count}, {{liveOutputsAttribute, axis}});
}

std::optional<Extent> extentOf(Value x) {
  if (!x || !x->hasProducer()) return std::nullopt;
  const Op& op = *x->getProducer();
  if (op.definition == nullptr || !op.definition->isCounted) return std::nullopt;
  const std::int64_t axis = Node(op).integer(liveOutputsAttribute, noAxis);
  // An op that sums its rows into one leaves a size of 1.
  if (axis == noAxis || x.shape()[axis] == 1) return std::nullopt;
  return Extent{axis, op.input->slots.back()};
}

bool isLiveAlong(Value x, const Axes& axes) {
  const std::optional<Extent> extent = extentOf(x);
  return extent && std::ranges::count(axes, extent->axis) > 0;
}

Value withRowsOf(Value model, Value x) {
  const std::optional<Extent> extent = extentOf(model);
  return extent ? markLive(x, extent->axis + x.rank() - model.rank(), extent->count) : x;
}

Value atBound(Value x) {
  const std::optional<Extent> extent = extentOf(x);
  if (!extent) return x;
  return call(boundView, {x, extent->count});
}

Value withDeadRows(Value x, double fill) {
  const std::optional<Extent> extent = extentOf(x);
  if (!extent) return x;
  const Value rows = iota(x.graph(), x.shape()[extent->axis], extent->axis, x.rank());
  return where(less(rows, extent->count), atBound(x), fill);
}

Value withFixedSize(Value x, std::int64_t size) {
  const std::optional<Extent> extent = extentOf(x);
  if (!extent) return x;
  require(size <= x.shape()[extent->axis],
          "an axis whose size is known only at run time must have the size {}, but has at most {}",
          size, x.shape()[extent->axis]);
  const Value wanted = asInteger(x.graph(), size);
  return checked(slice(atBound(x), extent->axis, 0, size), equal(extent->count, wanted),
                 "an axis whose size depends on data must have the size {}, but has {}",
                 {wanted, extent->count});
}

Value sizeAlong(Value x, std::int64_t axis) {
  const std::optional<Extent> extent = extentOf(x);
  if (!extent || extent->axis != axis) return asInteger(x.graph(), x.shape()[axis]);
  return boundedBy(extent->count, x.shape()[axis]);
}

Value elementsAlong(Value x, const Axes& axes) {
  const std::int64_t most = elementCount(pick(x.shape(), axes));
  const std::optional<Extent> extent = extentOf(x);
  if (!extent || !isLiveAlong(x, axes)) return asInteger(x.graph(), most);
  const std::int64_t each = most / x.shape()[extent->axis];
  return sizeAlong(x, extent->axis) * static_cast<double>(each);
}

Value positionsAlong(Value x, std::int64_t axis) {
  const Value positions = iota(x.graph(), x.shape()[axis], axis, x.rank());
  return isLiveAlong(x, {axis}) ? withRowsOf(x, positions) : positions;
}

Value matchSizes(Values& values, const Axes& axes) {
  std::vector<std::pair<std::size_t, Value>> live;
  std::optional<std::int64_t> fixed;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (axes[i] == noAxis) continue;
    if (const auto extent = extentOf(values[i]); extent && extent->axis == axes[i]) {
      live.emplace_back(i, extent->count);
    } else if (values[i].shape()[axes[i]] != 1) {
      fixed = values[i].shape()[axes[i]];
    }
  }
  if (fixed) {
    for (const auto& [i, own] : live) values[i] = withFixedSize(values[i], *fixed);
  }
  if (fixed || live.empty()) return {};

  Value count = live.front().second;
  std::int64_t bound = std::numeric_limits<std::int64_t>::max();
  for (const auto& [i, own] : live) {
    bound = std::min(bound, values[i].shape()[axes[i]]);
    if (isSameCount(count, own)) continue;
    count = checked(count, equal(count, own),
                    "two axes whose sizes depend on data must agree, but have the sizes {} and {}",
                    {count, own});
  }
  for (const auto& [i, own] : live) {
    if (values[i].shape()[axes[i]] == bound) continue;
    values[i] = markLive(slice(atBound(values[i]), axes[i], 0, bound), axes[i], count);
  }
  return count;
}

bool isSameCount(Value a, Value b) {
  const auto sourceOfCount = [](Value count) {
    while (count.producer("Check") != nullptr || count.producer("Count") != nullptr)
      count = count->getProducer()->inTensor(0);
    return count;
  };
  return sourceOfCount(a) == sourceOfCount(b);
}

Value checked(Value x, Value holds, const std::string& message, const Values& numbers) {
  if (holds->isConstant() && *evaluate(holds)[0].data<bool>()) return x;
  Values inputs{x, logicalNot(reshape(holds, {}))};
  for (const Value number : numbers) inputs.push_back(reshape(number, {}));
  return call(checkView, inputs, {{"message", message}});
}

}  // namespace abele
