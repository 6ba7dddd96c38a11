#pragma once

#include <ipudef.h>

#include <limits>
#include <type_traits>

namespace poplar {
using ::half;
}

// <cmath> comes later, and its using-declarations then bring these into std as well. They are
// templates so that no argument is converted to reach them.

#define ABELE_IF_HALF template <class T, std::enable_if_t<std::is_same_v<T, half>, int> = 0>
#define ABELE_UNARY(name) \
  ABELE_IF_HALF T name(T x) { return T(__builtin_##name##f(x)); }
#define ABELE_BINARY(name) \
  ABELE_IF_HALF T name(T x, T y) { return T(__builtin_##name##f(x, y)); }

#include <abele/math_functions.def>
ABELE_IF_HALF T abs(T x) { return fabs(x); }

#undef ABELE_BINARY
#undef ABELE_UNARY
#undef ABELE_IF_HALF

#ifndef __STDCPP_FLOAT16_T__
template <>
struct std::numeric_limits<half> : std::numeric_limits<float> {
  static constexpr int digits = 11;
  static constexpr int digits10 = 3;
  static constexpr int max_digits10 = 5;
  static constexpr int min_exponent = -13;
  static constexpr int min_exponent10 = -4;
  static constexpr int max_exponent = 16;
  static constexpr int max_exponent10 = 4;

  static constexpr half min() { return half(0x1p-14F); }
  static constexpr half max() { return half(65504.0F); }
  static constexpr half lowest() { return half(-65504.0F); }
  static constexpr half epsilon() { return half(0x1p-10F); }
  static constexpr half denorm_min() { return half(0x1p-24F); }
  static constexpr half infinity() { return half(__builtin_inff()); }
  static constexpr half quiet_NaN() { return half(__builtin_nanf("")); }
};
#endif
