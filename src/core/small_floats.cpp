// Conversions of single 16-bit floats. The kernels convert whole vectors, and must agree with
// these.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "abele/data_type.hpp"

namespace abele {
namespace {

/// Rounds once, straight from double, to a 16-bit format with this many fraction bits.
template <int fractionBits>
std::uint16_t encode(double value) {
  constexpr int exponentBits = 15 - fractionBits;
  constexpr int smallestExponent = 2 - (1 << (exponentBits - 1));
  constexpr int infinity = ((1 << exponentBits) - 1) << fractionBits;

  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | infinity | (1 << (fractionBits - 1));
  if (std::isinf(value)) return sign | infinity;
  const int exponent = std::max(std::ilogb(value), smallestExponent);
  const double significand = std::nearbyint(std::ldexp(std::abs(value), fractionBits - exponent));
  // The leading one, and any carry out of the rounding, add to the exponent field.
  const int magnitude =
      ((exponent - smallestExponent) << fractionBits) + static_cast<int>(significand);
  return sign | std::min(magnitude, infinity);
}

}  // namespace

Half::Half(double value) : bits(encode<10>(value)) {}

Half::operator float() const {
  const int exponent = (bits >> 10) & 0x1f;
  const int fraction = bits & 0x3ff;
  float magnitude = std::numeric_limits<float>::infinity();
  if (exponent == 0) {
    magnitude = static_cast<float>(fraction) * 0x1p-24F;
  } else if (exponent < 0x1f) {
    magnitude = std::bit_cast<float>((exponent + 127 - 15) << 23 | fraction << 13);
  } else if (fraction != 0) {
    magnitude = std::numeric_limits<float>::quiet_NaN();
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

BFloat16::BFloat16(double value) : bits(encode<7>(value)) {}

BFloat16::operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

}  // namespace abele
