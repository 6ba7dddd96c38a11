// The syntax of CSV and its kin: records, fields and quotes.

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace abele::data {

using Record = std::vector<std::string>;

inline constexpr std::size_t mostColumns = 1 << 20;

struct Dialect {
  char delimiter = ',';
  /// Any run of spaces and tabs is one delimiter.
  bool isAligned = false;
  /// Within quotes a quote is written \", as R's write.table does.
  bool escapesQuotes = false;
  /// The space between a date and its time is no delimiter, as R leaves those without quotes.
  bool joinsTimes = false;
};

/// Takes a record off the front of the text. Fields lose their quotes and the white space at their
/// ends, and the record loses the empty fields at its end. Returns how many fields there were, or
/// nothing if the text ends within quotes. Throws if a quote is misplaced.
std::optional<std::size_t> takeRecord(std::string_view& text, Dialect dialect, Record& record);

/// Appends a field that the default dialect reads as this text.
void appendField(std::string& line, std::string_view text);
/// A field that a spreadsheet reads as this text, and never as a formula.
std::string csvField(std::string_view text);

}  // namespace abele::data
