#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "popart/ops/harness.hpp"

namespace abele::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Case unary(const char* type, double (*function)(double), double lowest = -2, double highest = 2,
           Attributes attributes = {}) {
  return {type, {floats({2, 5}, lowest, highest)}, pointwise(function), std::move(attributes)};
}

Case binary(const char* type, double (*function)(double, double), double lowest = -2) {
  return {type, {floats({2, 1, 3}, lowest), floats({4, 1}, lowest)}, pointwise(function)};
}

TEST(Operators, Arithmetic) {
  check({
      unary("Neg", [](double x) { return -x; }),
      unary("Abs", std::fabs),
      {"Sign", {frozen(floatsOf({3}, {-3, 0, 2}))}, are({{{3}, {-1, 0, 1}}})},
      unary(
          "Reciprocal", [](double x) { return 1 / x; }, 0.5),
      binary("Add", [](double a, double b) { return a + b; }),
      binary("Sub", [](double a, double b) { return a - b; }),
      binary("Mul", [](double a, double b) { return a * b; }),
      binary(
          "Div", [](double a, double b) { return a / b; }, 0.5),
      binary("Pow", std::pow, 0.5),
      binary("Max", std::fmax),
      binary("Min", std::fmin),
      binary("Sum", [](double a, double b) { return a + b; }),
      binary("Mean", [](double a, double b) { return (a + b) / 2; }),
      {"Add", {floats({0, 3}), floats({3})}, are({{{0, 3}}})},
      {"Div", {integers({3}, {7, -7, 1}), integers({}, {2})}, are({{{3}, {3, -3, 0}}})},
      {"Pow", {floats({4}), known(integers({}, {3}))}, pointwise(std::pow)},
      {"Pow", {floats({4}), known(floatsOf({}, {2}))}, pointwise(std::pow)},
      {"Mod",
       {integers({4}, {7, -7, 7, -6}), integers({4}, {3, 3, -3, 3})},
       are({{{4}, {1, 2, -2, 0}}})},
      {"Mod", {floatsOf({2}, {5.5, -5.5}), floatsOf({}, {2})}, pointwise(std::fmod), {{"fmod", 1}}},
      {"Clip",
       {floatsOf({3}, {-2, 0, 2}), floatsOf({}, {-1}), floatsOf({}, {1})},
       are({{{3}, {-1, 0, 1}}})},
      {"Clip", {floatsOf({3}, {-2, 0, 2}), {}, floatsOf({}, {1})}, are({{{3}, {-2, 0, 1}}})},
      {"Clip", {floatsOf({3}, {-2, 0, 2})}, are({{{3}, {-1, 0, 2}}}), {{"min", -1.0}}, 6},
  });
}

TEST(Operators, MathFunctions) {
  const auto rounding = [](const char* type, double (*function)(double)) {
    return Case{type, {frozen(floatsOf({5}, {-2.5, -0.25, 0.5, 1.5, 3}))}, pointwise(function)};
  };
  check({
      unary("Sqrt", std::sqrt, 0.1),
      unary("Exp", std::exp),
      unary("Log", std::log, 0.1),
      unary("Sin", std::sin),
      unary("Cos", std::cos),
      unary("Tan", std::tan, -1, 1),
      unary("Asin", std::asin, -0.9, 0.9),
      unary("Acos", std::acos, -0.9, 0.9),
      unary("Atan", std::atan),
      unary("Sinh", std::sinh),
      unary("Cosh", std::cosh),
      unary("Asinh", std::asinh),
      unary("Acosh", std::acosh, 1.1),
      unary("Atanh", std::atanh, -0.9, 0.9),
      unary("Erf", std::erf),
      unary("ai.graphcore:Expm1", std::expm1),
      rounding("Ceil", std::ceil),
      rounding("Floor", std::floor),
      rounding("Round", std::nearbyint),
  });
}

TEST(Operators, Activations) {
  check({
      unary("Relu", [](double x) { return std::max(x, 0.0); }),
      unary("Sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }),
      unary("Tanh", std::tanh),
      unary("Gelu", [](double x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2)); }),
      unary("Gelu",
            [](double x) {
              return x / 2 *
                     (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
            },
            -2, 2, {{"approximate", "tanh"}}),
      unary(
          "Softplus", [](double x) { return std::log(1 + std::exp(x)); }, -100, 100),
      unary("Softsign", [](double x) { return x / (1 + std::abs(x)); }),
      unary("LeakyRelu", [](double x) { return x > 0 ? x : x / 4; }, -2, 2, {{"alpha", 0.25}}),
      unary(
          "Elu", [](double x) { return x > 0 ? x : std::exp(x) - 1; }, -900, 900),
      unary("Selu", [](double x) { return 3 * (x > 0 ? x : 2 * std::exp(x) - 2); }, -2, 2,
            {{"alpha", 2.0}, {"gamma", 3.0}}),
      unary(
          "HardSigmoid", [](double x) { return std::clamp(0.2 * x + 0.5, 0.0, 1.0); }, -4, 4),
      unary(
          "HardSwish", [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }, -4, 4),
      {"PRelu", {floats({3, 4}), floats({3, 1})}, pointwise([](double x, double slope) {
         return x > 0 ? x : x * slope;
       })},
  });
}

TEST(Operators, Logic) {
  const Input a = frozen(floatsOf({4}, {1, 2, 3, std::nan("")}));
  const Input two = frozen(floatsOf({}, {2}));
  const Input p = bools({4}, {0, 0, 1, 1});
  const Input q = bools({4}, {0, 1, 0, 1});
  const Input extremes = frozen(floatsOf({3}, {-infinity, 0, infinity}));
  check({
      {"Equal", {a, two}, are({{{4}, {0, 1, 0, 0}}})},
      {"Less", {a, two}, are({{{4}, {1, 0, 0, 0}}})},
      {"LessOrEqual", {a, two}, are({{{4}, {1, 1, 0, 0}}})},
      {"Greater", {a, two}, are({{{4}, {0, 0, 1, 0}}})},
      {"GreaterOrEqual", {a, two}, are({{{4}, {0, 1, 1, 0}}})},
      {"IsNaN", {a}, are({{{4}, {0, 0, 0, 1}}})},
      {"IsInf", {extremes}, are({{{3}, {1, 0, 1}}})},
      {"IsInf", {extremes}, are({{{3}, {0, 0, 1}}}), {{"detect_negative", 0}}},
      {"Not", {p}, are({{{4}, {1, 1, 0, 0}}})},
      {"And", {p, q}, are({{{4}, {0, 0, 0, 1}}})},
      {"Or", {p, q}, are({{{4}, {0, 1, 1, 1}}})},
      {"Xor", {p, q}, are({{{4}, {0, 1, 1, 0}}})},
      {"Where",
       {bools({2, 1}, {1, 0}), floatsOf({2}, {1, 2}), floatsOf({}, {9})},
       are({{{2, 2}, {1, 2, 9, 9}}})},
      {"Cast", {frozen(floatsOf({3}, {-1.5, 0.5, 2.5}))}, are({{{3}, {-1, 0, 2}}}), {{"to", 6}}},
      {"Cast", {floats({3})}, pointwise([](double x) { return x; }), {{"to", 11}}},
      {"CastLike", {frozen(floatsOf({2}, {0, 0.5})), p}, are({{{2}, {0, 1}}})},
  });
}

TEST(Operators, ElementwiseMistakesAreNamed) {
  checkRefused({
      {"Add", {floats({2, 3}), floats({4})}, "shapes [2, 3] and [4] do not broadcast"},
      {"Add", {floats({2}), integers({}, {1})}, "FLOAT and INT64"},
      {"Add", {floats({2})}, "needs 2 inputs"},
      {"Exp", {integers({}, {1})}, "must be floating point"},
      {"Cast", {floats({2})}, "'to' is required"},
      {"Cast", {floats({2})}, "data type 8 is not supported", {{"to", 8}}},
      {"LeakyRelu", {floats({2})}, "'alpha' must be one float", {{"alpha", "steep"}}},
      {"Frobnicate", {floats({2})}, "unsupported operator"},
  });
}

}  // namespace
}  // namespace abele::test
