#include "graph/ops/sequences.hpp"
#include "core/limits.hpp"
#include "graph/ir/unrolling.hpp"

namespace abele::ops {

Values unstack(Value x, std::int64_t axis) {
  axis = normaliseAxis(axis, x.rank());
  const std::int64_t count = x.shape()[axis];
  require(count <= mostIterations,
          "a sequence whose entries are taken one by one may have at most {}, but has {}",
          mostIterations, count);
  requireRoomForSteps(count);
  if (count == 0) return {};
  Values entries = splitEvenly(x, axis, count);
  for (Value& entry : entries) entry = squeeze(entry, {axis});
  return entries;
}

Value stack(Values entries, std::int64_t axis) {
  require(!entries.empty(), "it collects a result from each step, and so needs at least one");
  axis = normaliseAxis(axis, entries[0].rank() + 1);
  for (Value& entry : entries) entry = unsqueeze(entry, axis);
  return concat(entries, axis);
}

}  // namespace abele::ops
