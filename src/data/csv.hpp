// The syntax of CSV: records, fields and quotes.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace abele::data {

using Record = std::vector<std::string>;

/// Takes a record off the front of the text. Fields lose their quotes and the white space at their
/// ends, and the record loses the empty fields at its end. Returns how many fields there were.
/// Throws if a quote is misplaced.
std::size_t takeRecord(std::string_view& text, char delimiter, Record& record);

/// The one of tab, semicolon, comma and bar that cuts the first records most evenly.
char findDelimiter(std::string_view text);

/// A field that a spreadsheet reads as this text, and never as a formula.
std::string csvField(std::string_view text);

}  // namespace abele::data
