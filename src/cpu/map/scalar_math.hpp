// What each opcode means for one element, where C++ has no operator that means the same.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace abele::cpu::maps {

/// The type in which arithmetic on T wraps, and so is always defined.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

template <class T>
T plus(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T minus(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
T times(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <class T>
T negated(T a) {
  return static_cast<T>(-static_cast<Wrapping<T>>(a));
}

template <class T>
T magnitude(T a) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(a);
  return std::is_unsigned_v<T> || a > 0 ? a : negated(a);
}

/// Zeros and NaN stay as they are.
template <class T>
T sign(T a) {
  if constexpr (std::is_signed_v<T>) {
    if (a < 0) return -1;
  }
  return a > 0 ? 1 : a;
}

template <class T>
T smaller(T a, T b) {
  return a < b || (std::is_floating_point_v<T> && std::isnan(a)) ? a : b;
}

template <class T>
T larger(T a, T b) {
  return a > b || (std::is_floating_point_v<T> && std::isnan(a)) ? a : b;
}

template <class T>
T quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return 0;
    // The lowest value over -1 would trap.
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return negated(a);
  }
  return static_cast<T>(a / b);
}

template <class T>
T remainderOf(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 ? 0 : minus(a, times(quotient(a, b), b));
  } else {
    return std::fmod(a, b);
  }
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if constexpr (std::is_signed_v<T>) {
      if (exponent < 0 && base != 1 && base != -1) return 0;
    }
    T result = 1;
    for (auto bits = static_cast<std::make_unsigned_t<T>>(exponent); bits != 0; bits >>= 1) {
      if ((bits & 1) != 0) result = times(result, base);
      base = times(base, base);
    }
    return result;
  } else {
    // Exported models write their squares and cubes as powers.
    if (exponent == 2) return base * base;
    return exponent == 3 ? base * base * base : std::pow(base, exponent);
  }
}

template <class T>
T sigmoid(T x) {
  const T decay = std::exp(-std::abs(x));
  return (x < 0 ? decay : 1) / (1 + decay);
}

template <class T>
auto bitsOf(T a) {
  return static_cast<std::make_unsigned_t<T>>(a);
}

template <class T>
constexpr unsigned widthOf = 8 * sizeof(T);

template <class T>
T shiftedLeft(T a, T count) {
  return bitsOf(count) < widthOf<T> ? static_cast<T>(std::uint64_t{bitsOf(a)} << count) : 0;
}

template <class T>
T shiftedRight(T a, T count) {
  return bitsOf(count) < widthOf<T> ? static_cast<T>(bitsOf(a) >> count) : 0;
}

template <class T>
T shiftedRightSigned(T a, T count) {
  const auto limited = std::min<std::uint64_t>(bitsOf(count), widthOf<T> - 1);
  return static_cast<T>(static_cast<std::make_signed_t<T>>(a) >> limited);
}

}  // namespace abele::cpu::maps
