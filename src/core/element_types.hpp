#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "abele/data_type.hpp"
#include "core/error.hpp"

namespace abele {

template <class T>
constexpr bool isSmallFloat = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

/// Calls `function.template operator()<T>()`, where T is the C++ type of the elements.
template <class Function>
decltype(auto) withElementType(DataType type, Function&& function) {
  switch (type) {
    case DataType::FLOAT: return function.template operator()<float>();
    case DataType::FLOAT16: return function.template operator()<Half>();
    case DataType::BFLOAT16: return function.template operator()<BFloat16>();
    case DataType::DOUBLE: return function.template operator()<double>();
    case DataType::INT8: return function.template operator()<std::int8_t>();
    case DataType::INT16: return function.template operator()<std::int16_t>();
    case DataType::INT32: return function.template operator()<std::int32_t>();
    case DataType::INT64: return function.template operator()<std::int64_t>();
    case DataType::UINT8: return function.template operator()<std::uint8_t>();
    case DataType::UINT16: return function.template operator()<std::uint16_t>();
    case DataType::UINT32: return function.template operator()<std::uint32_t>();
    case DataType::UINT64: return function.template operator()<std::uint64_t>();
    case DataType::BOOL: return function.template operator()<bool>();
    case DataType::UNDEFINED: break;
  }
  bug("a defined data type");
}

/// What a cast means throughout Abele. A float goes to an integer by truncating, and saturates,
/// with NaN giving 0. Integers wrap. Anything but zero is true.
template <class To, class From>
To convert(From value) {
  if constexpr (isSmallFloat<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (isSmallFloat<To>) {
    return To(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace abele
