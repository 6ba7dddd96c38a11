#include <numbers>

#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

template <Expr (*Function)(const Expr&)>
Operator function(std::string_view name, Value (*gradient)(Value x, Value y, Value dy) = nullptr) {
  return unary(name, Takes::Floats, [](const Expr& x) -> Expr { return Function(x); }, gradient);
}

Operator inGraphcoreDomain(Operator definition) {
  definition.domain = graphcoreDomain;
  return definition;
}

}  // namespace

Operators mathFunctions() {
  using V = Value;
  const Operator log1p = function<expr::Log1p>("Log1p", [](V x, V, V dy) { return dy / (x + 1); });
  const Operator expm1 = function<expr::Expm1>("Expm1", [](V, V y, V dy) { return dy * (y + 1); });
  return {
      function<expr::Sqrt>("Sqrt", [](V, V y, V dy) { return dy / (y * 2); }),
      function<expr::Exp>("Exp", [](V, V y, V dy) { return dy * y; }),
      function<expr::Log>("Log", [](V x, V, V dy) { return dy / x; }),
      function<expr::Sin>("Sin", [](V x, V, V dy) { return dy * cos(x); }),
      function<expr::Cos>("Cos", [](V x, V, V dy) { return -dy * sin(x); }),
      function<expr::Tan>("Tan", [](V, V y, V dy) { return dy * (1 + y * y); }),
      function<expr::Asin>("Asin", [](V x, V, V dy) { return dy / sqrt(1 - x * x); }),
      function<expr::Acos>("Acos", [](V x, V, V dy) { return -dy / sqrt(1 - x * x); }),
      function<expr::Atan>("Atan", [](V x, V, V dy) { return dy / (1 + x * x); }),
      function<expr::Sinh>("Sinh", [](V x, V, V dy) { return dy * cosh(x); }),
      function<expr::Cosh>("Cosh", [](V x, V, V dy) { return dy * sinh(x); }),
      function<expr::Asinh>("Asinh", [](V x, V, V dy) { return dy / sqrt(x * x + 1); }),
      function<expr::Acosh>("Acosh", [](V x, V, V dy) { return dy / sqrt(x * x - 1); }),
      function<expr::Atanh>("Atanh", [](V x, V, V dy) { return dy / (1 - x * x); }),
      function<expr::Erf>(
          "Erf", [](V x, V, V dy) { return dy * exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi); }),
      log1p,
      expm1,
      inGraphcoreDomain(log1p),
      inGraphcoreDomain(expm1),
      binary(
          "Atan2", Takes::Floats,
          [](const Expr& y, const Expr& x) -> Expr { return expr::Atan2(y, x); },
          [](V y, V x, V, V dAngle) {
            const V share = dAngle / (x * x + y * y);
            return Values{share * x, -share * y};
          },
          graphcoreDomain),
      function<expr::Ceil>("Ceil"),
      function<expr::Floor>("Floor"),
      function<expr::NearbyInt>("Round"),
  };
}

}  // namespace abele::ops
