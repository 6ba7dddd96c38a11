#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace abele::data {

/// Turns a stream of bytes into UTF-8.
class Decoder {
 public:
  /// Throws if iconv does not know the encoding.
  explicit Decoder(const std::string& encoding);

  /// Hands `take` the text in pieces, and leaves in `bytes` a character that is not whole yet.
  /// Returns false if it stops at a byte that is not of this encoding.
  bool decode(std::string_view& bytes, const std::function<void(std::string_view)>& take);

 private:
  std::shared_ptr<void> converter_;
};

/// As a Decoder does, for a whole text.
bool decodeText(std::string_view bytes, const std::string& encoding,
                const std::function<void(std::string_view)>& take);

/// In Unicode's form NFC, since macOS writes an accent as a character of its own.
std::string composed(std::string text);
/// Warns if two names differ only in case, width, spaces or punctuation.
void warnOfLookalikes(std::string_view place, const std::vector<std::string>& names);

inline bool isDigit(char c) { return '0' <= c && c <= '9'; }
/// Changes only ASCII letters.
std::string lowerCase(std::string text);
/// Without white space at its ends, no-break and zero-width spaces included.
std::string_view trimmed(std::string_view text);

/// A finite number as a spreadsheet shows it, with this decimal mark. It may have separators
/// between thousands, a currency sign, a percent sign, or parentheses for a minus.
std::optional<double> parseNumber(std::string_view text, char decimalMark);
/// Whether the text starts as a number does, as dates and "12 kg" do too.
bool startsLikeNumber(std::string_view text);

/// Each name with its place in the list.
std::map<std::string, std::int64_t> numbered(const std::vector<std::string>& names);

/// Sorts by value if all are numbers, and else by code point.
void sortNames(std::vector<std::string>& names);

}  // namespace abele::data
