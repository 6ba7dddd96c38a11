#include "data/tables/cells.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "data/text.hpp"

namespace abele::data {
namespace {

/// No word for a missing value is longer.
constexpr std::size_t longestGap = 8;

}  // namespace

bool saysMissing(std::string_view cell) {
  static constexpr auto words =
      std::to_array<std::string_view>({"", "NA", "N/A", "n/a", "<NA>", "#N/A", "#NA", "#NV", "NaN",
                                       "nan", "NAN", "NaT", "null", "NULL", "\\N", "?"});
  return cell.size() <= longestGap && std::ranges::count(words, cell) > 0;
}

bool maySayMissing(std::string_view cell) {
  static constexpr auto words = std::to_array<std::string_view>(
      {"na", "n/a", "n.a.", "#n/a", "nan", "-nan", "null", "none", "nil", "missing", "."});
  if (cell.size() > longestGap || (!cell.empty() && isDigit(cell.back()))) return false;
  return saysMissing(cell) || std::ranges::count(words, lowerCase(std::string(cell))) > 0;
}

std::optional<double> numberIn(std::string_view cell) {
  const std::optional<double> withPoint = parseNumber(cell, '.');
  return withPoint ? withPoint : parseNumber(cell, ',');
}

std::string nameIn(std::string cell) {
  const std::size_t mark = cell.find_first_not_of("-0123456789");
  if (mark == std::string::npos || mark == 0 || (cell[mark] != '.' && cell[mark] != ',')) {
    return composed(std::move(cell));
  }
  // NumPy's savetxt writes every number with an exponent.
  if (cell.find_first_of("eE") != std::string::npos) {
    if (const std::optional<double> value = parseNumber(cell, '.')) return fmt::to_string(*value);
  }
  // Three zeros could be thousands.
  if (cell.size() - mark != 4 && cell.find_first_not_of('0', mark + 1) == std::string::npos) {
    cell.resize(mark);
  }
  return composed(std::move(cell));
}

NameIndex::NameIndex(const std::vector<std::string>& names) : places_(numbered(names)) {
  for (std::int64_t i = 0; i < std::ssize(names); ++i) {
    const std::string lower = lowerCase(names[i]);
    const bool isBoolean = lower == "true" || lower == "false";
    places_.emplace(isBoolean ? lower : nameIn(names[i]), i);
    if (isBoolean) places_.emplace(lower == "true" ? "1" : "0", i);
  }
}

std::optional<std::int64_t> NameIndex::find(const std::string& cell) const {
  auto found = places_.find(nameIn(cell));
  if (found == places_.end()) {
    const std::string lower = lowerCase(cell);
    if (lower == "true" || lower == "false") found = places_.find(lower);
  }
  return found != places_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace abele::data
