#include "cli/config_file.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <istream>
#include <sstream>

#include "core/error_context.hpp"
#include "core/wording.hpp"
#include "data/text.hpp"

namespace abele::cli {
namespace {

const Flag& flagNamed(std::string_view name, const std::vector<Flag>& flags) {
  const auto flag = std::ranges::find_if(flags, [&](const Flag& each) {
    return each.name.substr(each.name.find_first_not_of('-')) == name;
  });
  require(flag != flags.end(), "there is no flag named {}", cited(name));
  return *flag;
}

bool takesText(const Flag& flag) {
  return std::holds_alternative<std::string*>(flag.field) ||
         std::holds_alternative<std::vector<std::string>*>(flag.field) ||
         std::holds_alternative<train::ParsedField>(flag.field);
}

bool takesNumbers(const Flag& flag) {
  return std::holds_alternative<std::vector<std::int64_t>*>(flag.field) ||
         std::holds_alternative<std::vector<double>*>(flag.field);
}

/// In single quotes a backslash stands for itself.
std::string tomlString(std::string_view word) {
  for (const std::string_view quote : {"\"", "'", "“", "”", "‘", "’"}) {
    if (word.starts_with(quote)) word.remove_prefix(quote.size());
    if (word.ends_with(quote)) word.remove_suffix(quote.size());
  }
  return fmt::format("{0}{1}{0}", word.find('\\') == word.npos ? '"' : '\'', word);
}

/// For a line that toml++ has refused: throws the fix, if its value is text that lacks the right
/// quotes.
void suggestQuotes(std::string_view line, const std::vector<Flag>& flags) {
  line = line.substr(0, line.find(" #"));
  const std::size_t equals = line.find('=');
  if (equals == line.npos || line.starts_with('#')) return;
  const std::string_view name = data::trimmed(line.substr(0, equals));
  const std::string_view value = data::trimmed(line.substr(equals + 1));
  const Flag& flag = flagNamed(name, flags);
  if (value.empty() || !(takesText(flag) || takesNumbers(flag))) return;
  std::string fix = tomlString(value);
  if (value.starts_with('[') && takesText(flag)) {
    std::istringstream list(std::string(value.substr(1, value.rfind(']') - 1)));
    std::vector<std::string> words;
    for (std::string word; std::getline(list, word, ',');) {
      words.push_back(tomlString(data::trimmed(word)));
    }
    fix = fmt::format("[{}]", fmt::join(words, ", "));
  }
  require(fix == value || (value.starts_with('[') && takesNumbers(flag)),
          "this is not TOML; write: {} = {}", name, fix);
}

toml::table parseToml(const std::string& text, const std::vector<Flag>& flags) try {
  return toml::parse(text);
} catch (const toml::parse_error& error) {
  const auto number = error.source().begin.line;
  std::istringstream lines(text);
  std::string line;
  for (auto count = number; count > 0; --count) std::getline(lines, line);
  if (error.description().find("redefine") == std::string_view::npos) {
    withContext([&] { return fmt::format("line {}", number); },
                [&] { suggestQuotes(line, flags); });
  }
  fail("line {}: {} is not TOML: {}", number, cited(data::trimmed(line)), error.description());
}

std::string wordOf(const toml::node& value, const Flag& flag) {
  if (const auto* text = value.as_string()) {
    // Such as the \n and the \t in "C:\new\train.npz".
    require(std::ranges::none_of(text->get(), [](unsigned char c) { return c < ' '; }),
            "the value has a control character; put a value with a backslash in single quotes");
    return text->get();
  }
  if (const auto* number = value.as_integer()) return fmt::to_string(number->get());
  if (const auto* truth = value.as_boolean()) return fmt::to_string(truth->get());
  // A name such as 1.10 would lose its spelling.
  const auto* parsed = std::get_if<train::ParsedField>(&flag.field);
  const bool takesList = parsed != nullptr && !parsed->listType.empty();
  require(value.is_floating_point() && (takesList || !takesText(flag)),
          "{} cannot take this value; if it is a name, put it in quotes", flag.name);
  return fmt::to_string(value.as_floating_point()->get());
}

std::vector<std::string> wordsOf(const toml::node& value, const Flag& flag) {
  if (!value.is_array()) return {wordOf(value, flag)};
  std::vector<std::string> words;
  for (const toml::node& item : *value.as_array()) words.push_back(wordOf(item, flag));
  if (words.empty() || !takesNumbers(flag)) return words;
  return {fmt::to_string(fmt::join(words, ","))};
}

}  // namespace

std::vector<ConfigEntry> parseConfig(std::istream& file, const std::vector<Flag>& flags) {
  constexpr std::streamsize longest = 1 << 20;
  std::string text(longest + 1, '\0');
  text.resize(file.read(text.data(), longest + 1).gcount());
  require(std::ssize(text) <= longest, "it has more than {} bytes", longest);
  require(text.find('\0') == text.npos, "it is not text in UTF-8");
  // toml++ recurses once for each part of a name such as a.b.c.
  constexpr int mostDots = 1 << 12;
  require(std::ranges::count(text, '.') <= mostDots, "it has more than {} dots", mostDots);
  std::vector<ConfigEntry> entries;
  for (const auto& entry : parseToml(text, flags)) {
    const std::string name(entry.first.str());
    withContext([&] { return fmt::format("line {}", entry.first.source().begin.line); },
                [&] {
                  require(!entry.second.is_table(), "{} is a table, and flags stand outside any",
                          cited(name));
                  entries.push_back({name, wordsOf(entry.second, flagNamed(name, flags))});
                });
  }
  std::erase_if(entries, [](const ConfigEntry& entry) { return entry.values.empty(); });
  return entries;
}

}  // namespace abele::cli
