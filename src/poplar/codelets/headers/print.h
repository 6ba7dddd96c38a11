// printf, to the process's standard output.

#pragma once

#include <stdio.h>

#ifdef __cplusplus

#include <poplar/Vertex.hpp>
#include <type_traits>

namespace abele::codelets {

template <class T>
inline constexpr bool isUnprintable = std::is_same_v<T, half> || std::is_base_of_v<AnyField, T>;

template <class T>
auto printable(const T& value) {
  if constexpr (std::is_same_v<T, half>) {
    return static_cast<double>(value);
  } else if constexpr (std::is_base_of_v<AnyField, T>) {
    return printable(*value);
  } else {
    return value;
  }
}

}  // namespace abele::codelets

/// Lets "%f" print a half, and a scalar field stand for its value.
template <class... Values,
          std::enable_if_t<(abele::codelets::isUnprintable<Values> || ...), int> = 0>
int printf(const char* format, const Values&... values) {
  return printf(format, abele::codelets::printable(values)...);
}

#endif
