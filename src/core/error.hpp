#pragma once

#include <fmt/ranges.h>

#include <string_view>
#include <utility>

#include "abele/data_type.hpp"
#include "abele/error.hpp"

template <>
struct fmt::formatter<abele::DataType> : fmt::formatter<fmt::string_view> {
  auto format(abele::DataType type, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(abele::toString(type), context);
  }
};

namespace abele {

/// Reports a user's mistake. Shapes and data types can be formatted.
template <class Exception = Error, class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Exception(fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class Exception = Error, class... Arguments>
void require(bool condition, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!condition) [[unlikely]] {
    fail<Exception>(format, std::forward<Arguments>(arguments)...);
  }
}

/// Reports a bug of ours: something that no input should be able to cause.
[[noreturn]] void bug(std::string_view broken, const char* function = __builtin_FUNCTION());

inline void expect(bool condition, std::string_view invariant,
                   const char* function = __builtin_FUNCTION()) {
  if (!condition) [[unlikely]] {
    bug(invariant, function);
  }
}

}  // namespace abele
