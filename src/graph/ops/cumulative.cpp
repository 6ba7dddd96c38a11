// Running results along an axis, in log n steps of element-wise work.

#include <limits>

#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

/// Moves the entries `distance` places along the axis, towards its front if `backwards`.
Value shifted(Value x, std::int64_t axis, std::int64_t distance, bool backwards, double filler) {
  Shape pads(2 * x.rank(), 0);
  pads[axis] = backwards ? -distance : distance;
  pads[x.rank() + axis] = -pads[axis];
  return pad(x, pads, scalarLike(x, filler));
}

Value running(const Node& n, double identity, Value (*combine)(Value, Value)) {
  Value x = widen(n.input());
  if (x.size() == 0) return n.input();
  const std::int64_t axis = n.axis(0);
  const bool backwards = n.flag("reverse");
  if (n.flag("exclusive")) x = shifted(x, axis, 1, backwards, identity);
  for (std::int64_t reach = 1; reach < x.shape()[axis]; reach *= 2) {
    x = combine(x, shifted(x, axis, reach, backwards, identity));
  }
  return cast(x, n.input().type());
}

Value logAddExp(Value a, Value b) {
  const Value larger = maximum(a, b);
  // Infinity less itself would be NaN.
  const Value gap = where(isInf(larger), 0, minimum(a, b) - larger);
  return larger + log1p(exp(gap));
}

}  // namespace

Operators cumulative() {
  return {
      formula("CumProd", {2},
              [](const Node& n) { return running(n, 1, [](Value a, Value b) { return a * b; }); })
          .withStatic({{1, "axis"}}),
      formula("LogCumSumExp", {},
              [](const Node& n) {
                return running(n, -std::numeric_limits<double>::infinity(), logAddExp);
              }),
  };
}

}  // namespace abele::ops
