#include "core/byte_size.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "core/error.hpp"
#include "core/shape.hpp"

namespace abele {

std::int64_t parseByteSize(std::string_view text) {
  double number = 0;
  const auto [rest, error] =
      std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  std::string unit(rest, text.end());
  std::erase(unit, ' ');
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::toupper(c); });
  const std::size_t prefix = unit.empty() ? unit.npos : std::string_view("KMGT").find(unit.front());
  if (prefix != unit.npos) {
    unit.erase(0, 1);
    number *= std::pow(unit == "B" ? 1000 : 1024, prefix + 1);
  }
  require(error == std::errc() && (unit.empty() || unit == "B" || unit == "IB") && 1 <= number &&
              number < 0x1p62,
          "'{}' is not a size such as 800M or 2G", text);
  return static_cast<std::int64_t>(number);
}

std::string formatByteSize(std::int64_t bytes) {
  return fmt::format("{}M", ceilDiv(bytes, 1 << 20));
}

}  // namespace abele
