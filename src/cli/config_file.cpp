#include "cli/config_file.hpp"

#include <algorithm>
#include <istream>
#include <string_view>

#include "core/error_context.hpp"

namespace abele::cli {
namespace {

constexpr std::string_view blanks = " \t\r";

/// Takes a line apart from the left.
class Line {
 public:
  explicit Line(std::string_view text) : rest_(text) {}

  bool ended() { return !skipBlanks() || rest_.front() == '#'; }

  bool take(char mark) {
    if (!skipBlanks() || rest_.front() != mark) return false;
    rest_.remove_prefix(1);
    return true;
  }

  /// Up to a blank or one of `ends`.
  std::string word(std::string_view ends) {
    skipBlanks();
    const std::size_t length = std::min(rest_.find_first_of(blanks), rest_.find_first_of(ends));
    const std::string_view word = rest_.substr(0, length);
    rest_.remove_prefix(word.size());
    return std::string(word);
  }

  std::vector<std::string> values() {
    if (!take('[')) return {value("")};
    std::vector<std::string> values;
    while (!take(']')) {
      values.push_back(value(",]"));
      require(take(',') || rest_.starts_with(']'), "a list needs commas, and ends on its line");
    }
    return values;
  }

 private:
  bool skipBlanks() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(blanks), rest_.size()));
    return !rest_.empty();
  }

  std::string value(std::string_view ends) {
    require(!ended(), "a value is missing");
    const char quote = rest_.front();
    if (quote != '"' && quote != '\'') return word(ends);
    const std::size_t end = rest_.find(quote, 1);
    require(end != std::string_view::npos, "a quote is not closed");
    const std::string_view text = rest_.substr(1, end - 1);
    require(quote == '\'' || text.find('\\') == std::string_view::npos,
            "put a value with a backslash in single quotes");
    rest_.remove_prefix(end + 1);
    return std::string(text);
  }

  std::string_view rest_;
};

ConfigEntry parseEntry(Line line, const std::vector<Flag>& flags) {
  ConfigEntry entry{line.word("=")};
  require(line.take('='), "it is not of the form: name = value");
  const auto flag = std::ranges::find_if(flags, [&](const Flag& each) {
    return std::string_view(each.name).substr(each.name.find_first_not_of('-')) == entry.name;
  });
  require(flag != flags.end(), "there is no flag named '{}'", entry.name);
  entry.values = line.values();
  require(line.ended(), "put a value with a space in quotes");
  // Such a flag takes a list as one word.
  if (std::holds_alternative<std::vector<std::int64_t>*>(flag->field) ||
      std::holds_alternative<std::vector<double>*>(flag->field)) {
    entry.values = {fmt::to_string(fmt::join(entry.values, ","))};
  }
  return entry;
}

}  // namespace

std::vector<ConfigEntry> parseConfig(std::istream& file, const std::vector<Flag>& flags) {
  constexpr std::streamsize longest = 1 << 20;
  std::string bytes(longest + 1, '\0');
  std::string_view text(bytes.data(), file.read(bytes.data(), longest + 1).gcount());
  require(std::ssize(text) <= longest, "it has more than {} bytes", longest);
  constexpr std::string_view byteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(byteOrderMark)) text.remove_prefix(byteOrderMark.size());
  require(text.find('\0') == std::string_view::npos, "it is not text in UTF-8");
  std::vector<ConfigEntry> entries;
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t length = std::min(text.find('\n'), text.size() - 1) + 1;
    Line line(text.substr(0, length - (text[length - 1] == '\n' ? 1 : 0)));
    text.remove_prefix(length);
    if (line.ended()) continue;
    withContext([&] { return fmt::format("line {}", number); },
                [&] {
                  ConfigEntry entry = parseEntry(line, flags);
                  require(std::ranges::count(entries, entry.name, &ConfigEntry::name) == 0,
                          "'{}' is given twice", entry.name);
                  entries.push_back(std::move(entry));
                });
  }
  std::erase_if(entries, [](const ConfigEntry& entry) { return entry.values.empty(); });
  return entries;
}

}  // namespace abele::cli
