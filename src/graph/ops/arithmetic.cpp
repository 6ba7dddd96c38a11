#include <numeric>

#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

using enum Takes;

/// Equal operands share the gradient, as in PyTorch.
Values toTheChosen(Value a, Value b, Value y, Value dy) {
  const Value share = where(equal(a, b), dy * 0.5, dy);
  return {where(equal(a, y), share, 0), where(equal(b, y), share, 0)};
}

Values powerGradient(Value a, Value b, Value y, Value dy) {
  // The guards keep 0 * infinity out at a = 0.
  return {where(equal(b, 0), 0, dy * b * power(a, b - 1)), where(equal(a, 0), 0, dy * y * log(a))};
}

/// The exponent may have another type than the base.
Value pow(const Node& n) {
  const Value base = n.input(0);
  const Value exponent = n.input(1);
  if (exponent.scalar() == 2 && exponent.rank() <= base.rank()) return base * base;
  const bool needsFloat = !isFloat(base.type()) && isFloat(exponent.type());
  const DataType type = needsFloat ? DataType::DOUBLE : base.type();
  return cast(power(cast(base, type), cast(exponent, type)), base.type());
}

/// Without `fmod`, the result has the divisor's sign.
Value mod(const Node& n) {
  const Value divisor = n.input(1);
  const Value rest = remainder(n.input(0), n.input(1));
  if (n.flag("fmod")) return rest;
  const Value signsDiffer = logicalXor(less(rest, 0), less(divisor, 0));
  return where(equal(rest, 0), rest, where(signsDiffer, rest + divisor, rest));
}

Value fold(const Node& n, Value (*combine)(Value, Value)) {
  const Values inputs = n.inputs();
  return std::accumulate(inputs.begin() + 1, inputs.end(), inputs[0], combine);
}

Value total(const Node& n) { return fold(n, plus); }

/// A Clip whose bounds are constants, and need no gradients. At a bound, the gradient is the
/// input's.
const Operator clamp{
    .name = "Clamp",
    .domain = ownDomain,
    .inputs = {3},
    .infer = [](const Node& n) { return broadcastInputs(n, Takes::Numbers); },
    .gradient = [](const Node& n, Value dy) { return where(equal(n.input(), n.output()), dy, 0); },
    .lower = [](const Node&,
                Lowering& l) { return mapInputs(l, expr::Min(expr::Max(_1, _2), _3)); },
    .keptAxes = pointByPoint,
};

Value clip(const Node& n) {
  Value x = n.input();
  const Value lowest = n.has("min") ? scalarLike(x, n.real("min")) : n.input(1);
  const Value highest = n.has("max") ? scalarLike(x, n.real("max")) : n.input(2);
  if (lowest && highest && lowest.scalar() && highest.scalar()) {
    return call(clamp, {x, lowest, highest});
  }
  if (lowest) x = where(less(x, lowest), lowest, x);
  if (highest) x = where(less(highest, x), highest, x);
  return x;
}

/// In a type that holds the scale: the input's own might round it to 0.
Value scaled(Value x, double scale) {
  return (isFloat(x.type()) ? widen(x) : cast(x, DataType::DOUBLE)) * scale;
}

/// A third and a fourth input stand in for the attributes.
Value scaledAdd(const Node& n) {
  requireSameType(n.input(0), n.input(1));
  const auto term = [&](std::size_t index, std::string_view attribute) {
    const Value scale = n.input(index + 2);
    const Value x = scaled(n.input(index), scale ? 1 : n.real(attribute, 1));
    return scale ? x * cast(scale, x.type()) : x;
  };
  const Value first = term(0, "scale0");
  return cast(first + term(1, "scale1"), n.input().type());
}

}  // namespace

Operators arithmetic() {
  constexpr Operator::Count several{1, Operator::any};
  return takingLiveRows({
      unary("Neg", Numbers, expr::Neg(_1), [](Value, Value, Value dy) { return -dy; }),
      unary("Abs", Numbers, expr::Abs(_1), [](Value x, Value, Value dy) { return dy * sign(x); }),
      unary("Sign", Numbers, expr::Signum(_1)),
      binary("Add", Numbers, _1 + _2, [](Value, Value, Value, Value dy) { return Values{dy, dy}; }),
      binary("Sub", Numbers, _1 - _2,
             [](Value, Value b, Value, Value dy) { return Values{dy, -sumTo(dy, b.shape())}; }),
      binary("Mul", Numbers, _1 * _2,
             [](Value a, Value b, Value, Value dy) { return Values{dy * b, dy * a}; }),
      binary("Div", Numbers, _1 / _2,
             [](Value, Value b, Value y, Value dy) {
               const Value total = sumTo(unlessDiscarded(dy, dy * y), b.shape());
               return Values{unlessDiscarded(dy, dy / b), unlessDiscarded(total, -total / b)};
             }),
      binary("Power", Numbers, expr::Pow(_1, _2), powerGradient, ownDomain),
      binary(
          "Remainder", Numbers, expr::Rem(_1, _2),
          [](Value a, Value b, Value y, Value dy) { return Values{dy, dy * (y - a) / b}; },
          ownDomain),
      binary("Maximum", Anything, expr::Max(_1, _2), toTheChosen, ownDomain),
      binary("Minimum", Anything, expr::Min(_1, _2), toTheChosen, ownDomain),
      formula("Reciprocal", {}, [](const Node& n) { return 1 / n.input(); }),
      formula("Pow", {2}, pow).fromOpset(7).with(&Operator::broadcasts),
      formula("Mod", {2}, mod).with(&Operator::broadcasts),
      formula("Max", several, [](const Node& n) { return fold(n, maximum); })
          .with(&Operator::broadcasts),
      formula("Min", several, [](const Node& n) { return fold(n, minimum); })
          .with(&Operator::broadcasts),
      formula("Sum", several, total).with(&Operator::broadcasts),
      formula("Mean", several, [](const Node& n) { return total(n) / n.inputs().size(); })
          .with(&Operator::broadcasts),
      clamp,
      formula("Clip", {1, 3}, clip),
      formula(
          "Scale", {},
          [](const Node& n) { return cast(scaled(n.input(), n.real("scale")), n.input().type()); })
          .in(graphcoreDomain),
      formula("ScaledAdd", {2, 4}, scaledAdd).in(graphcoreDomain),
  });
}

}  // namespace abele::ops
