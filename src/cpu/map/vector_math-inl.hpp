// Transcendental functions of floats, good to a few units in the last place over the whole range.
//
// Each polynomial minimises the function's greatest relative error on the stated interval. They
// come from Lawson's reweighted least squares on 4,000 Chebyshev points, rounding one coefficient
// at a time to float, from the lowest, and fitting the rest again.

// Compiled once for each instruction set, which is what this guard allows.
#if defined(ABELE_CPU_MAP_VECTOR_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ABELE_CPU_MAP_VECTOR_MATH_INL
#undef ABELE_CPU_MAP_VECTOR_MATH_INL
#else
#define ABELE_CPU_MAP_VECTOR_MATH_INL
#endif

#include <numbers>

#include "cpu/map/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace abele::cpu::maps::HWY_NAMESPACE {

// ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
constexpr float ln2High = 355.0F / 512;
constexpr auto ln2Low = static_cast<float>(std::numbers::ln2 - ln2High);

/// first + second * x + ..., by Horner's rule on pairs of terms, which halves the chain of
/// latencies.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float first, float second, Rest... rest) {
  const Floats pair = hn::MulAdd(x, floats(second), floats(first));
  if constexpr (sizeof...(rest) == 0) {
    return pair;
  } else if constexpr (sizeof...(rest) == 1) {
    return hn::MulAdd(hn::Mul(x, x), floats(rest...), pair);
  } else {
    return hn::MulAdd(hn::Mul(x, x), polynomial(x, rest...), pair);
  }
}

/// Unlike Min, this keeps a NaN on every CPU.
HWY_INLINE Floats atMost(Floats x, float limit) {
  return hn::IfThenElse(hn::Gt(x, floats(limit)), floats(limit), x);
}

HWY_INLINE Floats powerOfTwo(Ints exponent) {
  return asFloats(hn::ShiftLeft<23>(hn::Add(exponent, ints(127))));
}

/// e^(x + small) as (1 + fraction) * 2^exponent.
struct Exponential {
  Floats fraction;
  Ints exponent;
};

template <class... Small>
HWY_INLINE Exponential splitExp(Floats x, Small... small) {
  // Adding this leaves the nearest integer in the low bits.
  const Floats shifter = floats(0x1.8p23F);
  const Floats shifted = hn::MulAdd(x, floats(std::numbers::log2e_v<float>), shifter);
  const Floats n = hn::Sub(shifted, shifter);
  Floats r = hn::NegMulAdd(n, floats(ln2Low), hn::NegMulAdd(n, floats(ln2High), x));
  ((r = hn::Add(r, small)), ...);
  // (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
  const Floats tail =
      polynomial(r, 0.49999997F, 0.16666546F, 0.041667435F, 0.008366265F, 0.0013870675F);
  return {hn::MulAdd(hn::Mul(r, r), tail, r), hn::Sub(asInts(shifted), asInts(shifter))};
}

/// x * 2^exponent, in two steps so that results can overflow, or be subnormal.
HWY_INLINE Floats scaled(Floats x, Ints exponent) {
  const Ints half = hn::ShiftRight<1>(exponent);
  return hn::Mul(hn::Mul(x, powerOfTwo(half)), powerOfTwo(hn::Sub(exponent, half)));
}

HWY_INLINE Floats exponential(Floats x) {
  // Masked logits are common, and some CPUs are slow to underflow, so these are never computed.
  const Condition vanishes = hn::Lt(x, floats(-104));
  const Exponential e = splitExp(hn::IfThenZeroElse(vanishes, atMost(x, 89)));
  return hn::IfThenZeroElse(vanishes, scaled(hn::Add(e.fraction, floats(1)), e.exponent));
}

/// For x in [-20, 89].
HWY_INLINE Floats moderateExpm1(Floats x) {
  const Exponential e = splitExp(x);
  const Floats halfScale = powerOfTwo(hn::Sub(e.exponent, ints(1)));
  const Floats half = hn::MulAdd(halfScale, e.fraction, hn::Sub(halfScale, floats(0.5F)));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), floats(0x1p-25F)), x, hn::Add(half, half));
}

HWY_INLINE Floats exponentialLessOne(Floats x) {
  return moderateExpm1(hn::IfThenElse(hn::Lt(x, floats(-20)), floats(-20), atMost(x, 89)));
}

HWY_INLINE Floats hyperbolicTangent(Floats x) {
  const Floats size = atMost(hn::Abs(x), 10);
  const Floats grown = moderateExpm1(hn::Add(size, size));
  return hn::CopySign(hn::Div(grown, hn::Add(grown, floats(2))), x);
}

HWY_INLINE Floats logistic(Floats x) {
  const Floats decay = exponential(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, floats(0)), decay, floats(1)), hn::Add(decay, floats(1)));
}

/// ln(x) + small.
HWY_INLINE Floats logarithmPlus(Floats x, Floats small) {
  const Condition subnormal = hn::Lt(x, floats(std::numeric_limits<float>::min()));
  const Ints bits = asInts(hn::Abs(hn::IfThenElse(subnormal, hn::Mul(x, floats(0x1p24F)), x)));
  // x = (1 + f) * 2^n, with 1 + f between the square roots of 1/2 and of 2.
  const Ints shift =
      hn::ShiftRight<23>(hn::Sub(bits, asInts(floats(std::numbers::sqrt2_v<float> / 2))));
  const Floats f = hn::Sub(asFloats(hn::Sub(bits, hn::ShiftLeft<23>(shift))), floats(1));
  const Floats n =
      hn::Sub(hn::ConvertTo(floatTag, shift), hn::IfThenElseZero(subnormal, floats(24)));
  // (ln(1 + f) - f) / f^2.
  const Floats tail =
      polynomial(f, -0.49999988F, 0.33333325F, -0.25001603F, 0.20002007F, -0.16608667F, 0.14180936F,
                 -0.13245289F, 0.12910962F, -0.07624563F);
  const Floats low = hn::MulAdd(hn::Mul(f, f), tail, hn::MulAdd(n, floats(ln2Low), small));
  Floats result = hn::MulAdd(n, floats(ln2High), hn::Add(f, low));
  result = hn::IfThenElse(hn::Lt(x, floats(infinity)), result, x);
  result = hn::IfThenElse(hn::Lt(x, floats(0)), floats(notANumber), result);
  return hn::IfThenElse(hn::Eq(x, floats(0)), floats(-infinity), result);
}

HWY_INLINE Floats logarithm(Floats x) { return logarithmPlus(x, floats(0)); }

HWY_INLINE Floats logarithmOfOnePlus(Floats x) {
  const Floats sum = hn::Add(x, floats(1));
  const Floats lost = hn::Sub(x, hn::Sub(sum, floats(1)));
  return hn::IfThenElse(hn::Eq(sum, floats(1)), x, logarithmPlus(sum, hn::Div(lost, sum)));
}

/// erfc(x) = e^(-x^2) * t * P(t - 1/2) with t = 2 / (2 + x), for x in [0, 10.1]. Then it
/// underflows.
HWY_INLINE Floats erfcOfPositive(Floats size) {
  const Floats x = atMost(size, 10.1F);
  const Floats t = hn::Div(floats(2), hn::Add(x, floats(2)));
  const Floats p =
      polynomial(hn::Sub(t, floats(0.5F)), 0.51079136F, 0.6871609F, 0.55893993F, 0.14574361F,
                 -0.17188145F, -0.10303233F, 0.09543237F, 0.04843509F, -0.059385665F);
  // Rounding x^2 would cost up to 64 units. The square of x's upper half is exact.
  const Floats high = hn::And(x, asFloats(ints(~0xfff)));
  const Exponential e =
      splitExp(hn::Neg(hn::Mul(high, high)), hn::Mul(hn::Sub(high, x), hn::Add(high, x)));
  const Floats factor = hn::Mul(t, p);
  return scaled(hn::MulAdd(factor, e.fraction, factor), e.exponent);
}

HWY_INLINE Floats complementaryErrorFunction(Floats x) {
  const Floats tail = erfcOfPositive(hn::Abs(x));
  return hn::IfThenElse(hn::Lt(x, floats(0)), hn::Sub(floats(2), tail), tail);
}

HWY_INLINE Floats errorFunction(Floats x) {
  const Floats size = atMost(hn::Abs(x), 4);
  // erf(x) / x - 1 as a polynomial in x^2, for x below 1.
  const Floats excess = polynomial(hn::Mul(size, size), 0.12837917F, -0.37612626F, 0.11283579F,
                                   -0.026853347F, 0.005187162F, -0.0007997853F, 7.806903e-05F);
  const Floats far = hn::Sub(floats(1), erfcOfPositive(size));
  return hn::CopySign(hn::IfThenElse(hn::Lt(size, floats(1)), hn::MulAdd(size, excess, size), far),
                      x);
}

}  // namespace abele::cpu::maps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
