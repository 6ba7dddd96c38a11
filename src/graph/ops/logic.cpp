#include <limits>

#include "graph/ir/op_lowering.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

using enum Takes;

Operator comparison(std::string_view name, const Expr& compare) {
  Operator definition = binary(name, Anything, compare);
  definition.infer = [](const Node& n) {
    return TensorInfo(DataType::BOOL, broadcastInputs(n, Anything).shape());
  };
  return definition.with(&Operator::stopsGradients);
}

Value isInfinite(const Node& n) {
  const Value x = n.input();
  requireFloat(x);
  const auto matches = [&](std::string_view attribute, double sign) {
    // Nothing equals NaN.
    using Limits = std::numeric_limits<double>;
    return equal(x, n.flag(attribute, true) ? sign * Limits::infinity() : Limits::quiet_NaN());
  };
  return logicalOr(matches("detect_positive", 1), matches("detect_negative", -1));
}

const Operator select{
    .name = "Where",
    .inputs = {3},
    .infer =
        [](const Node& n) {
          require(n.input().type() == DataType::BOOL, "the condition must be BOOL, but is {}",
                  n.input().type());
          requireSameType(n.input(1), n.input(2));
          const Shape values = requireBroadcast(n.input(1).shape(), n.input(2).shape());
          return TensorInfo(n.input(1).type(), requireBroadcast(n.input().shape(), values));
        },
    .gradient =
        [](const Node& n, Value dy) {
          return Values{{}, where(n.input(), dy, 0), where(n.input(), 0, dy)};
        },
    .lower = [](const Node&, Lowering& l) { return mapInputs(l, expr::Select(_2, _3, _1)); },
    .broadcasts = true,
    .keptAxes = pointByPoint,
};

const Operator conversion{
    .name = "Cast",
    .infer = [](const Node& n) { return TensorInfo(n.dataType("to"), n.input().shape()); },
    .gradient = [](const Node& n, Value dy) { return cast(dy, n.input().type()); },
    .lower =
        [](const Node& n, Lowering& l) {
          return mapInputs(l, expr::Cast(_1, poplarType(n.output().type())));
        },
    .keepsElements = true,
    .keptAxes = pointByPoint,
};

}  // namespace

Operators logic() {
  return takingLiveRows({
      comparison("Equal", expr::Equal(_1, _2)),
      comparison("Less", expr::Lt(_1, _2)),
      comparison("LessOrEqual", expr::Lte(_1, _2)),
      comparison("Greater", expr::Gt(_1, _2)),
      comparison("GreaterOrEqual", expr::Gte(_1, _2)),
      unary("Not", Bools, expr::Not(_1)),
      binary("And", Bools, expr::And(_1, _2)),
      binary("Or", Bools, expr::Or(_1, _2)),
      binary("Xor", Bools, expr::NotEqual(_1, _2)),
      formula("IsNaN", {}, [](const Node& n) { return logicalNot(equal(n.input(), n.input())); })
          .with(&Operator::stopsGradients),
      formula("IsInf", {}, isInfinite).with(&Operator::stopsGradients),
      select,
      conversion,
      formula("CastLike", {2}, [](const Node& n) { return cast(n.input(0), n.input(1).type()); })
          .with(&Operator::keepsElements)
          .with(&Operator::ignoresLastValues),
  });
}

}  // namespace abele::ops
