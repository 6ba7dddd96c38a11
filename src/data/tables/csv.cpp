#include "data/tables/csv.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/tables/dates.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

void skipBlanks(std::string_view& text, Dialect dialect) {
  if (dialect.delimiter == ' ' && !dialect.isAligned) return;
  while (text.starts_with(' ') || (dialect.isAligned && text.starts_with('\t'))) {
    text.remove_prefix(1);
  }
}

/// The text starts behind the opening quote.
std::optional<std::string> takeQuoted(std::string_view& text, Dialect dialect) {
  std::string field;
  for (std::size_t quote = 0; (quote = text.find('"')) != std::string_view::npos;) {
    const bool isEscaped = dialect.escapesQuotes && text.substr(0, quote).ends_with('\\');
    field += text.substr(0, isEscaped ? quote - 1 : quote);
    text.remove_prefix(quote + 1);
    if (!isEscaped && !text.starts_with('"')) {
      std::erase(field, '\r');
      return field;
    }
    field += '"';
    if (!isEscaped) text.remove_prefix(1);
  }
  text.remove_prefix(text.size());
  return std::nullopt;
}

std::string_view takeUnquoted(std::string_view& text, Dialect dialect) {
  const auto ends = [=](char c) {
    return c == dialect.delimiter ||
           (c <= '\r' && (c == '\n' || c == '\r' || (c == '\t' && dialect.isAligned)));
  };
  std::string_view field(text.begin(), std::ranges::find_if(text, ends));
  if (dialect.joinsTimes && text.substr(field.size()).starts_with(' ')) {
    const std::string_view longer(text.begin(), std::find_if(field.end() + 1, text.end(), ends));
    const bool hasColon = longer.find(':') != std::string_view::npos;
    if (hasColon && parseMoment(field) && parseMoment(longer)) field = longer;
  }
  text.remove_prefix(field.size());
  return trimmed(field);
}

}  // namespace

std::optional<std::size_t> takeRecord(std::string_view& text, Dialect dialect, Record& record) {
  record.clear();
  for (bool more = true; more;) {
    require(record.size() < mostColumns, "there are more than {} columns", mostColumns);
    skipBlanks(text, dialect);
    if (text.starts_with('"')) {
      text.remove_prefix(1);
      const std::optional<std::string> field = takeQuoted(text, dialect);
      if (!field) return std::nullopt;
      record.emplace_back(trimmed(*field));
      if (const std::string_view rest = takeUnquoted(text, dialect); !rest.empty()) {
        fail("{} follows a closing quote; within quotes, write a quote twice", cited(rest));
      }
    } else {
      record.emplace_back(takeUnquoted(text, dialect));
    }
    if (dialect.isAligned) skipBlanks(text, dialect);
    more = !text.empty() && text.front() != '\n' && text.front() != '\r';
    if (more && dialect.isAligned) continue;
    text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
  }
  const std::size_t fields = record.size();
  while (!record.empty() && record.back().empty()) record.pop_back();
  return fields;
}

void appendField(std::string& line, std::string_view text) {
  const bool needsQuotes = text.find_first_of(",;\t\"\r\n") != std::string_view::npos;
  if (needsQuotes) line += '"';
  for (const char c : text) line.append(c == '"' ? 2 : 1, c);
  if (needsQuotes) line += '"';
}

std::string csvField(std::string_view text) {
  const std::string_view start = trimmed(text);
  const bool isFormula = !start.empty() &&
                         std::string_view("=+-@").find(start.front()) != std::string_view::npos &&
                         !parseNumber(start, '.');
  std::string field;
  appendField(field, (isFormula ? "'" : "") + std::string(text));
  return field;
}

}  // namespace abele::data
