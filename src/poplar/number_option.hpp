#pragma once

#include <charconv>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "poplar/internals.hpp"

namespace abele {

/// Throws invalid_option unless it is unset, or is a number from 0 to `most`. The error says that
/// it must be `wanted`.
template <class Number>
std::optional<Number> numberOption(const poplar::OptionFlags& options, const std::string& key,
                                   std::string_view wanted,
                                   Number most = std::numeric_limits<Number>::max()) {
  const auto found = options.find(key);
  if (found == options.end()) return std::nullopt;
  const std::string& text = found->second;
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  require<poplar::invalid_option>(error == std::errc() && end == text.data() + text.size() &&
                                      Number{} <= value && value <= most,
                                  "option '{}' must be {}, not '{}'", key, wanted, text);
  return value;
}

}  // namespace abele
