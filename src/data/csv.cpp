#include "data/csv.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

constexpr std::size_t mostColumns = 1 << 20;

/// The text starts behind the opening quote.
std::string takeQuoted(std::string_view& text) {
  std::string field;
  while (true) {
    const std::size_t quote = text.find('"');
    require(quote != std::string_view::npos, "a quote is opened and never closed");
    field += text.substr(0, quote);
    text.remove_prefix(quote + 1);
    if (!text.starts_with('"')) break;
    field += '"';
    text.remove_prefix(1);
  }
  std::erase(field, '\r');
  return field;
}

std::string_view takeUnquoted(std::string_view& text, char delimiter) {
  const auto ends = [=](char c) { return c == delimiter || c == '\n' || c == '\r'; };
  const std::string_view field(text.begin(), std::ranges::find_if(text, ends));
  text.remove_prefix(field.size());
  return trimmed(field);
}

/// How many of the first records have the commonest number of fields, if that is above 1.
int evenness(std::string_view text, char delimiter) {
  std::map<std::size_t, int> counts;
  int most = 0;
  Record record;
  try {
    for (int seen = 0; seen < 100 && !text.empty();) {
      const std::size_t fields = takeRecord(text, delimiter, record);
      if (record.empty()) continue;
      ++seen;
      if (fields > 1) most = std::max(most, ++counts[fields]);
    }
  } catch (const Error&) {
    return most;  // With the wrong delimiter, quotes seem misplaced.
  }
  return most;
}

}  // namespace

std::size_t takeRecord(std::string_view& text, char delimiter, Record& record) {
  record.clear();
  for (bool more = true; more;) {
    require(record.size() < mostColumns, "there are more than {} columns", mostColumns);
    while (text.starts_with(' ')) text.remove_prefix(1);
    if (text.starts_with('"')) {
      text.remove_prefix(1);
      record.emplace_back(trimmed(takeQuoted(text)));
      if (const std::string_view rest = takeUnquoted(text, delimiter); !rest.empty()) {
        fail("{} follows a closing quote; within quotes, write a quote twice", cited(rest));
      }
    } else {
      record.emplace_back(takeUnquoted(text, delimiter));
    }
    more = text.starts_with(delimiter);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
  }
  const std::size_t fields = record.size();
  while (!record.empty() && record.back().empty()) record.pop_back();
  return fields;
}

char findDelimiter(std::string_view text) {
  // Commas are also decimal marks, so they lose a tie.
  return std::ranges::max({'\t', ';', ',', '|'}, {},
                          [&](char each) { return evenness(text, each); });
}

std::string csvField(std::string_view text) {
  const std::string_view start = trimmed(text);
  const bool isFormula = !start.empty() &&
                         std::string_view("=+-@").find(start.front()) != std::string_view::npos &&
                         !parseNumber(start, '.');
  std::string field = isFormula ? "'" : "";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field.find_first_of(",;\t\"\r\n") == std::string::npos ? field : '"' + field + '"';
}

}  // namespace abele::data
