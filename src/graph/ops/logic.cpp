#include <limits>

#include "graph/ir/op_lowering.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

using enum Takes;

Operator comparison(std::string_view name, Expr (*compare)(const Expr&, const Expr&)) {
  Operator definition = binary(name, Anything, compare);
  definition.infer = [](const Node& n) {
    return TensorInfo(DataType::BOOL, broadcastInputs(n, Anything).shape());
  };
  return with(&Operator::stopsGradients, definition);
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
    .lower = [](const Node&,
                Lowering& l) { return mapInputs(l, expr::Select(expr::_2, expr::_3, expr::_1)); },
    .broadcasts = true,
};

const Operator conversion{
    .name = "Cast",
    .infer =
        [](const Node& n) {
          return TensorInfo(dataTypeFromOnnx(n.integer("to")), n.input().shape());
        },
    .gradient = [](const Node& n, Value dy) { return cast(dy, n.input().type()); },
    .lower =
        [](const Node& n, Lowering& l) {
          return mapInputs(l, expr::Cast(expr::_1, poplarType(n.output().type())));
        },
    .keepsElements = true,
};

}  // namespace

Operators logic() {
  const auto both = [](const Expr& a, const Expr& b) -> Expr { return expr::And(a, b); };
  const auto either = [](const Expr& a, const Expr& b) -> Expr { return expr::Or(a, b); };
  return {
      comparison("Equal", [](const Expr& a, const Expr& b) -> Expr { return expr::Equal(a, b); }),
      comparison("Less", [](const Expr& a, const Expr& b) -> Expr { return expr::Lt(a, b); }),
      comparison("LessOrEqual",
                 [](const Expr& a, const Expr& b) -> Expr { return expr::Lte(a, b); }),
      comparison("Greater", [](const Expr& a, const Expr& b) -> Expr { return expr::Gt(a, b); }),
      comparison("GreaterOrEqual",
                 [](const Expr& a, const Expr& b) -> Expr { return expr::Gte(a, b); }),
      unary("Not", Bools, [](const Expr& x) -> Expr { return expr::Not(x); }),
      binary("And", Bools, both),
      binary("Or", Bools, either),
      binary("Xor", Bools,
             [](const Expr& a, const Expr& b) -> Expr { return expr::NotEqual(a, b); }),
      with(&Operator::stopsGradients,
           formula("IsNaN", {},
                   [](const Node& n) { return logicalNot(equal(n.input(), n.input())); })),
      with(&Operator::stopsGradients, formula("IsInf", {}, isInfinite)),
      select,
      conversion,
      with(&Operator::ignoresLastValues,
           with(&Operator::keepsElements,
                formula("CastLike", {2},
                        [](const Node& n) { return cast(n.input(0), n.input(1).type()); }))),
  };
}

}  // namespace abele::ops
