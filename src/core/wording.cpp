#include "core/wording.hpp"

#include <fmt/ranges.h>
#include <utf8proc.h>

#include <algorithm>

namespace abele {

std::string printable(std::string_view text) {
  std::string line;
  while (!text.empty()) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(
        reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
    if (length > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC) {
      line += text.substr(0, length);
    } else {
      line += text.front() == '\n' || text.front() == '\t' ? ' ' : '?';
    }
    text.remove_prefix(std::max<utf8proc_ssize_t>(length, 1));
  }
  return line;
}

std::string cited(std::string_view text, std::size_t longest) {
  std::size_t length = std::min(text.size(), longest);
  // A character has up to three more bytes.
  while (length < std::min(text.size(), longest + 3) && (text[length] & 0xc0) == 0x80) ++length;
  return fmt::format("'{}{}'", printable(text.substr(0, length)),
                     length < text.size() ? "..." : "");
}

std::string cited(const std::vector<std::string>& names) {
  std::vector<std::string> shown;
  for (const std::string& name : names) {
    if (shown.size() < 12) shown.push_back(cited(name));
  }
  const std::size_t more = names.size() - shown.size();
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace abele
