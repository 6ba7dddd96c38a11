#include "graph/ops/branches.hpp"

#include <algorithm>

#include "graph/ir/extent.hpp"
#include "graph/ir/functions.hpp"
#include "graph/ir/loop.hpp"
#include "graph/ir/operator.hpp"
#include "graph/ir/size_ranges.hpp"
#include "graph/ops/containers.hpp"

namespace abele::ops {
namespace {

/// The axis along which a choice between the two has a size that depends on data, if there is one.
std::int64_t axisThatVaries(Value a, Value b) {
  if (a.rank() != b.rank()) return noAxis;
  if (const std::optional<Extent> extent = extentOf(extentOf(a) ? a : b)) return extent->axis;
  Axes axes = axisRange(0, a.rank());
  std::erase_if(axes, [&](std::int64_t axis) { return a.shape()[axis] == b.shape()[axis]; });
  return axes.size() == 1 ? axes[0] : noAxis;
}

Value chooseAlike(Value condition, Value a, Value b) {
  require(a.info() == b.info(),
          "whether a result is {} or {} depends on data, and only the size of one axis may",
          toString(a.info()), toString(b.info()));
  return where(condition, a, b);
}

}  // namespace

void requireTensors(const Values& values) {
  require(std::ranges::none_of(values, isContainer),
          "a sequence or an empty optional cannot be a result that depends on data");
}

Value withRoomFor(Value x, std::int64_t axis, std::int64_t bound) {
  require(!extentOf(x) || isLiveAlong(x, {axis}),
          "which axis of a result has a size that is known only at run time depends on data");
  require(x.shape()[axis] <= bound, "a turn takes up to {} entries along axis {}, and hands on {}",
          bound, axis, x.shape());
  Shape pads(2 * x.rank(), 0);
  pads[x.rank() + axis] = bound - x.shape()[axis];
  return pad(atBound(x), pads);
}

std::optional<bool> ifKnown(Value condition) {
  const std::optional<std::int64_t> value = rangesIn(condition)[0].known();
  return value ? std::optional(*value != 0) : std::nullopt;
}

Values onlyIf(Value condition, const std::function<Values()>& body) {
  const Turns turns{1, cast(condition, DataType::INT64)};
  std::vector<std::optional<Extent>> extents;
  Values constants;
  const auto turn = [&](Value, const Values&) {
    Values given = body();
    requireTensors(given);
    for (const Value each : given) constants.push_back(each->isConstant() ? each : Value());
    std::ranges::transform(given, std::back_inserter(extents), extentOf);
    std::ranges::transform(given, given.begin(), atBound);
    for (const std::optional<Extent>& extent : extents) {
      if (extent) given.push_back(extent->count);
    }
    return Turn{.collected = given};
  };
  Values results = loop(condition.graph(), turns, {}, turn).collected;
  for (Value& result : results) result = squeeze(result, {0});
  for (std::size_t i = 0, count = extents.size(); i < extents.size(); ++i) {
    if (constants[i]) results[i] = constants[i];
    if (const auto& extent = extents[i])
      results[i] = markLive(results[i], extent->axis, where(condition, results[count++], 0));
  }
  results.resize(extents.size());
  return results;
}

Value choose(Value condition, Value a, Value b) {
  if (const std::int64_t axis = axisThatVaries(a, b); axis != noAxis) {
    const auto roomy = [&](Value x) {
      return withRoomFor(x, axis, std::max(a.shape()[axis], b.shape()[axis]));
    };
    return markLive(chooseAlike(condition, roomy(a), roomy(b)), axis,
                    where(condition, sizeAlong(a, axis), sizeAlong(b, axis)));
  }
  return chooseAlike(condition, a, b);
}

}  // namespace abele::ops
