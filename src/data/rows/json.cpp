// JSON Lines, and a JSON array of records. Each record is parsed by itself, so any number fit.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <utility>

#include "core/error_context.hpp"
#include "core/wording.hpp"
#include "data/bounds.hpp"
#include "data/rows/readers.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

struct Member {
  std::string key;
  std::string cell;
  bool isNested = false;
};

/// Collects the members of one object, as nlohmann's SAX interface hands them over.
class MemberCollector {
 public:
  std::vector<Member> members;

  bool null() { return true; }
  bool boolean(bool value) { return set(value ? "True" : "False"); }
  bool number_integer(std::int64_t value) { return set(fmt::to_string(value)); }
  bool number_unsigned(std::uint64_t value) { return set(fmt::to_string(value)); }
  bool number_float(double value, const std::string& /*text*/) {
    return set(fmt::to_string(value));
  }
  bool string(const std::string& value) { return set(value); }
  bool binary(const nlohmann::json::binary_t& /*bytes*/) { return true; }
  bool start_object(std::size_t /*size*/) { return descend(); }
  bool start_array(std::size_t /*size*/) { return descend(); }
  bool end_object() { return --depth_ >= 0; }
  bool end_array() { return --depth_ >= 0; }

  bool key(const std::string& name) {
    if (depth_ == 1) members.push_back({name});
    require(members.size() <= mostColumns, "there are more than {} columns", mostColumns);
    return true;
  }

  bool parse_error(std::size_t /*at*/, const std::string& token, const std::exception& /*error*/) {
    fail("this is not valid JSON, at {}", cited(token));
  }

 private:
  bool set(std::string cell) {
    if (depth_ == 1) members.back().cell = std::move(cell);
    return true;
  }

  bool descend() {
    if (depth_ == 1) members.back().isNested = true;
    require(++depth_ <= deepestNesting, "its JSON is nested more than {} deep", deepestNesting);
    return true;
  }

  int depth_ = 0;
};

/// Takes an object off the front, as far as its braces go. Python writes NaN and Infinity bare,
/// which JSON lacks, so those get quotes.
std::string takeObject(std::string_view& text) {
  std::string object;
  bool quoted = false;
  std::size_t copied = 0;
  std::size_t at = 0;
  for (std::int64_t depth = 0; at < text.size() && (at == 0 || depth > 0); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    depth += c == '{' ? 1 : c == '}' ? -1 : 0;
    if (c != 'N' && c != 'I' && c != '-') continue;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!text.substr(at).starts_with(word)) continue;
      object += fmt::format("{}\"{}\"", text.substr(copied, at - copied), word);
      copied = at + word.size();
      at = copied - 1;
      break;
    }
  }
  object += text.substr(copied, at - copied);
  text.remove_prefix(std::min(at, text.size()));
  return object;
}

/// Passes over these characters, and returns the next one, or 0 at the end.
char skipOver(Cursor& cursor, std::string_view characters) {
  return cursor.take([&](std::string_view& text) {
    text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
    return text.empty() ? '\0' : text.front();
  });
}

void forEachObject(const Spool& text, const std::string& path,
                   const std::function<void(std::vector<Member>&)>& visit) {
  constexpr std::string_view blanks = " \t\r\n";
  Cursor cursor(text);
  const auto passOne = [&] {
    cursor.take([](std::string_view& rest) { return rest = rest.substr(rest.empty() ? 0 : 1); });
  };
  const bool isArray = skipOver(cursor, blanks) == '[';
  if (isArray) passOne();
  std::int64_t row = 1;
  withContext([&] { return fmt::format("'{}', row {}", path, row); },
              [&] {
                for (char next = 0; (next = skipOver(cursor, ", \t\r\n")) != (isArray ? ']' : 0);
                     ++row) {
                  require(next != 0, "the array is cut short");
                  require(next == '{',
                          "a table in JSON has an object for each row, as pandas writes it with "
                          "orient='records'");
                  MemberCollector collector;
                  nlohmann::json::sax_parse(cursor.take(takeObject), &collector);
                  visit(collector.members);
                }
              });
  if (isArray) passOne();
  require(skipOver(cursor, blanks) == 0, "'{}' has more text behind its array", path);
}

/// The keys of all rows, each once.
class KeyList {
 public:
  void add(const std::vector<Member>& members) {
    ++rows_;
    std::vector<std::size_t> order;
    for (const Member& member : members) {
      const auto [found, isNew] = numbers_.try_emplace(member.key, keys_.size());
      if (isNew) keys_.push_back({member.key});
      Key& key = keys_[found->second];
      if (std::exchange(key.lastRow, rows_) == rows_)
        fail("it has the key {} twice", cited(key.name));
      order.push_back(found->second);
    }
    require(keys_.size() <= mostColumns, "there are more than {} columns", mostColumns);
    isShuffled_ |=
        order.size() == keys_.size() && order.size() == fullest_.size() && order != fullest_;
    if (order.size() > fullest_.size()) fullest_ = std::move(order);
  }

  std::int64_t rows() const { return rows_; }

  /// In the order of the fullest row, or sorted if the rows have no one order.
  Record names() const {
    Record names;
    std::vector<bool> isListed(keys_.size());
    for (const std::size_t number : fullest_) {
      names.push_back(keys_[number].name);
      isListed[number] = true;
    }
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      if (!isListed[i]) names.push_back(keys_[i].name);
    }
    if (isShuffled_) std::ranges::sort(names);
    return names;
  }

 private:
  struct Key {
    std::string name;
    std::int64_t lastRow = 0;
  };

  std::vector<Key> keys_;
  std::unordered_map<std::string, std::size_t> numbers_;
  std::vector<std::size_t> fullest_;
  std::int64_t rows_ = 0;
  bool isShuffled_ = false;
};

}  // namespace

Rows readJson(const Spool& text, const std::string& path) {
  KeyList keys;
  forEachObject(text, path, [&](const std::vector<Member>& members) { keys.add(members); });
  Rows rows{.names = keys.names(), .omitsGaps = true};
  require(keys.rows() > 0, "'{}' is empty", path);
  require(rows.names.size() * keys.rows() <= greatestInflation * text.size(),
          "'{}' has {} different keys in {} rows, so its rows do not form a table", path,
          rows.names.size(), keys.rows());

  const std::map<std::string, std::int64_t> columns = numbered(rows.names);
  forEachObject(text, path, [&](std::vector<Member>& members) {
    Record cells(rows.names.size());
    for (Member& member : members) {
      const std::size_t column = columns.at(member.key);
      cells[column] = std::move(member.cell);
      if (member.isNested && !rows.faults.contains(column)) {
        rows.faults[column] = fmt::format("has a nested value in row {}", rows.places.size() + 1);
      }
    }
    rows.append(cells);
  });
  require(keys.rows() > 1 || 2 * rows.faults.size() <= rows.names.size(),
          "'{}' is one object of nested values; a table in JSON has an object for each row, as "
          "pandas writes it with orient='records'",
          path);
  whileReading(path, [&] { rows.text.finish(); });
  return rows;
}

}  // namespace abele::data
