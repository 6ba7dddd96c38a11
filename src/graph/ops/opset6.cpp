// Opset 6 lines a second operand up with the first at an axis, and not at the end.

#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

Value alignedAtAxis(const Node& n) {
  Value b = n.input(1);
  if (n.has("axis")) {
    const std::int64_t trailing = n.input().rank() - n.axis() - b.rank();
    require(trailing >= 0, "shape {} does not fit in {} from axis {}", b.shape(), n.input().shape(),
            n.axis());
    b = reshape(b, concatenated(b.shape(), Shape(trailing, 1)));
  }
  return call(n.op().opid.type, {n.input(), b});
}

/// A list of slopes has one for each channel.
Value channelwisePRelu(const Node& n) {
  const Value x = n.input();
  Value slope = n.input(1);
  if (slope.rank() == 1 && x.rank() > 2) slope = listAlong(slope, 0, x.rank() - 1);
  return prelu(x, slope);
}

}  // namespace

Operators opset6() {
  Operators operators{formula("PRelu", {2}, channelwisePRelu)};
  for (const char* name :
       {"Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Less", "Greater"}) {
    operators.push_back(formula(name, {2}, alignedAtAxis));
  }
  return operators;
}

}  // namespace abele::ops
