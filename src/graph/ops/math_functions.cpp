#include <numbers>

#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {

Operators mathFunctions() {
  using enum Takes;
  using V = Value;
  const Operator log1p =
      unary("Log1p", Floats, expr::Log1p(_1), [](V x, V, V dy) { return dy / (x + 1); });
  const Operator expm1 =
      unary("Expm1", Floats, expr::Expm1(_1), [](V, V y, V dy) { return dy * (y + 1); });
  return takingLiveRows({
      unary("Sqrt", Floats, expr::Sqrt(_1),
            [](V, V y, V dy) { return unlessDiscarded(dy, dy / (y * 2)); }),
      unary("Exp", Floats, expr::Exp(_1), [](V, V y, V dy) { return unlessDiscarded(dy, dy * y); }),
      unary("Log", Floats, expr::Log(_1), [](V x, V, V dy) { return unlessDiscarded(dy, dy / x); }),
      unary("Sin", Floats, expr::Sin(_1), [](V x, V, V dy) { return dy * cos(x); }),
      unary("Cos", Floats, expr::Cos(_1), [](V x, V, V dy) { return -dy * sin(x); }),
      unary("Tan", Floats, expr::Tan(_1), [](V, V y, V dy) { return dy * (1 + y * y); }),
      unary("Asin", Floats, expr::Asin(_1), [](V x, V, V dy) { return dy / sqrt(1 - x * x); }),
      unary("Acos", Floats, expr::Acos(_1), [](V x, V, V dy) { return -dy / sqrt(1 - x * x); }),
      unary("Atan", Floats, expr::Atan(_1), [](V x, V, V dy) { return dy / (1 + x * x); }),
      unary("Sinh", Floats, expr::Sinh(_1), [](V x, V, V dy) { return dy * cosh(x); }),
      unary("Cosh", Floats, expr::Cosh(_1), [](V x, V, V dy) { return dy * sinh(x); }),
      unary("Asinh", Floats, expr::Asinh(_1), [](V x, V, V dy) { return dy / sqrt(x * x + 1); }),
      unary("Acosh", Floats, expr::Acosh(_1), [](V x, V, V dy) { return dy / sqrt(x * x - 1); }),
      unary("Atanh", Floats, expr::Atanh(_1), [](V x, V, V dy) { return dy / (1 - x * x); }),
      unary("Erf", Floats, expr::Erf(_1),
            [](V x, V, V dy) { return dy * exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi); }),
      log1p,
      expm1,
      log1p.in(graphcoreDomain),
      expm1.in(graphcoreDomain),
      binary(
          "Atan2", Floats, expr::Atan2(_1, _2),
          [](V y, V x, V, V dAngle) {
            const V share = dAngle / (x * x + y * y);
            return Values{share * x, -share * y};
          },
          graphcoreDomain),
      unary("Ceil", Floats, expr::Ceil(_1)),
      unary("Floor", Floats, expr::Floor(_1)),
      unary("Round", Floats, expr::NearbyInt(_1)),
  });
}

}  // namespace abele::ops
