// A stream of Arrow's record batches. Each value becomes the text that pandas would write for it.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstring>
#include <functional>
#include <map>
#include <span>
#include <utility>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/rows/arrow_abi.hpp"
#include "data/rows/readers.hpp"

namespace abele::data {
namespace {

/// One of Arrow's structs, which its maker frees.
template <class Struct>
struct Owned : Struct {
  Owned() : Struct{} {}
  explicit Owned(Struct& moved) : Struct(moved) { moved.release = nullptr; }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (this->release != nullptr) this->release(this);
  }
};

/// The text of a value that is not null. Its position counts from the start of the buffers.
using Speller = std::function<std::string(const ArrowArray&, std::int64_t position)>;

template <class T>
T valueAt(const void* buffer, std::int64_t position) {
  T value;
  std::memcpy(&value, static_cast<const char*>(buffer) + position * sizeof(T), sizeof(T));
  return value;
}

bool bitAt(const void* buffer, std::int64_t position) {
  return (valueAt<std::uint8_t>(buffer, position / 8) >> position % 8 & 1) != 0;
}

std::string cellAt(const ArrowArray& array, std::int64_t row, const Speller& spell) {
  const std::int64_t position = array.offset + row;
  const bool isNull =
      array.n_buffers < 2 || (array.buffers[0] != nullptr && !bitAt(array.buffers[0], position));
  return isNull ? std::string() : spell(array, position);
}

template <class T>
std::string spellNumber(const ArrowArray& array, std::int64_t position) {
  return fmt::to_string(valueAt<T>(array.buffers[1], position));
}

std::string spellHalf(const ArrowArray& array, std::int64_t position) {
  const Array half(DataType::FLOAT16, {});
  const auto bits = valueAt<std::uint16_t>(array.buffers[1], position);
  std::memcpy(half.bytes(), &bits, sizeof bits);
  return fmt::to_string(half.toVector<float>().front());
}

std::string spellBoolean(const ArrowArray& array, std::int64_t position) {
  return bitAt(array.buffers[1], position) ? "True" : "False";
}

template <class Offset>
std::string spellString(const ArrowArray& array, std::int64_t position) {
  const auto begin = valueAt<Offset>(array.buffers[1], position);
  const auto end = valueAt<Offset>(array.buffers[1], position + 1);
  const auto* bytes = static_cast<const char*>(array.buffers[2]);
  return begin < end ? std::string(bytes + begin, bytes + end) : std::string();
}

/// A view is a length, and then either a short string or where a long one lies.
std::string spellStringView(const ArrowArray& array, std::int64_t position) {
  constexpr std::int32_t longestWithin = 12;
  const char* view = static_cast<const char*>(array.buffers[1]) + 16 * position;
  const auto length = valueAt<std::int32_t>(view, 0);
  const char* begin = view + sizeof length;
  if (length > longestWithin) {
    begin = static_cast<const char*>(array.buffers[2 + valueAt<std::int32_t>(view, 2)]) +
            valueAt<std::int32_t>(view, 3);
  }
  return {begin, begin + length};
}

/// The format is "d:precision,scale", perhaps with the number of bits behind.
Speller decimalSpeller(std::string_view format) {
  int scale = 0;
  int bits = 128;
  const char* rest =
      std::from_chars(format.begin() + format.find(',') + 1, format.end(), scale).ptr;
  if (rest != format.end()) std::from_chars(rest + 1, format.end(), bits);
  return [words = bits / 32, scale](const ArrowArray& array, std::int64_t position) {
    const std::int64_t first = position * words;
    double value = valueAt<std::int32_t>(array.buffers[1], first + words - 1);
    for (std::int64_t i = first + words - 2; i >= first; --i) {
      value = std::ldexp(value, 32) + valueAt<std::uint32_t>(array.buffers[1], i);
    }
    return fmt::to_string(value / std::pow(10.0, scale));
  };
}

/// The format is "t", a letter for the kind, and a letter for the unit.
Speller timeSpeller(std::string_view format) {
  static const std::map<char, std::int64_t> ticksInSecond = {
      {'D', 1}, {'s', 1}, {'m', 1'000}, {'u', 1'000'000}, {'n', 1'000'000'000}};
  const char kind = format[1];
  const char unit = format[2];
  if (kind == 'i' || !ticksInSecond.contains(unit)) return {};
  const std::int64_t ticks = ticksInSecond.at(unit);
  const bool isNarrow = unit == 'D' || (kind == 't' && ticks <= 1'000);
  return [=](const ArrowArray& array, std::int64_t position) {
    namespace chrono = std::chrono;
    const std::int64_t value = isNarrow ? valueAt<std::int32_t>(array.buffers[1], position)
                                        : valueAt<std::int64_t>(array.buffers[1], position);
    if (kind == 'D') return fmt::to_string(static_cast<double>(value) / ticks);  // A duration.

    const std::int64_t ticksInDay = unit == 'D' ? 1 : 86'400 * ticks;
    const std::int64_t inDay = (value % ticksInDay + ticksInDay) % ticksInDay;
    const std::int64_t days = value / ticksInDay - (value % ticksInDay < 0 ? 1 : 0);
    const std::int64_t seconds = inDay / ticks;
    std::string time =
        fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if (inDay % ticks != 0) time += fmt::format(".{:09}", inDay % ticks * (1'000'000'000 / ticks));
    if (kind == 't') return time;
    constexpr std::int64_t farthest = 10'000'000;  // The calendar's years have 16 bits.
    if (std::abs(days) > farthest) return fmt::format("{} days from 1970", days);
    const chrono::year_month_day date(chrono::sys_days{chrono::days(days)});
    return fmt::format("{:04}-{:02}-{:02}{}", static_cast<int>(date.year()),
                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                       inDay == 0 ? "" : " " + time);
  };
}

/// Empty for a type whose values are no cells.
Speller spellerFor(const ArrowSchema& field) {
  using Plain = std::string (*)(const ArrowArray&, std::int64_t);
  static const std::map<std::string_view, Plain> plain = {{"n", spellBoolean},  // All are null.
                                                          {"b", spellBoolean},
                                                          {"c", spellNumber<std::int8_t>},
                                                          {"C", spellNumber<std::uint8_t>},
                                                          {"s", spellNumber<std::int16_t>},
                                                          {"S", spellNumber<std::uint16_t>},
                                                          {"i", spellNumber<std::int32_t>},
                                                          {"I", spellNumber<std::uint32_t>},
                                                          {"l", spellNumber<std::int64_t>},
                                                          {"L", spellNumber<std::uint64_t>},
                                                          {"e", spellHalf},
                                                          {"f", spellNumber<float>},
                                                          {"g", spellNumber<double>},
                                                          {"u", spellString<std::int32_t>},
                                                          {"U", spellString<std::int64_t>},
                                                          {"vu", spellStringView}};
  const std::string_view format = field.format;
  if (format.starts_with("d:")) return decimalSpeller(format);
  if (format.starts_with('t') && format.size() >= 3) return timeSpeller(format);
  if (!plain.contains(format)) return {};
  if (field.dictionary == nullptr) return plain.at(format);
  const Speller entry = spellerFor(*field.dictionary);
  if (!entry) return {};
  return [entry, index = plain.at(format)](const ArrowArray& array, std::int64_t position) {
    const std::string digits = index(array, position);
    std::int64_t row = -1;
    std::from_chars(digits.data(), digits.data() + digits.size(), row);
    require(0 <= row && row < array.dictionary->length, "a category's number is out of range");
    return cellAt(*array.dictionary, row, entry);
  };
}

/// The metadata is a count, and then keys and values that each follow their length.
Record indicesOfPandas(const char* metadata) {
  const auto takeSize = [&] {
    return valueAt<std::int32_t>(std::exchange(metadata, metadata + 4), 0);
  };
  const auto takeText = [&] {
    const std::int32_t size = takeSize();
    return std::string_view(std::exchange(metadata, metadata + size), size);
  };
  Record names;
  for (std::int32_t left = metadata != nullptr ? takeSize() : 0; left > 0; --left) {
    const std::string_view key = takeText();
    const std::string_view value = takeText();
    if (key != "pandas") continue;
    const auto record = nlohmann::json::parse(value, nullptr, /*allow_exceptions=*/false);
    if (!record.contains("index_columns")) continue;
    for (const nlohmann::json& index : record["index_columns"]) {
      if (index.is_string()) names.push_back(index);
    }
  }
  return names;
}

}  // namespace

Rows readArrow(ArrowArrayStream& given) {
  require(given.release != nullptr, "its stream has been read already");
  Owned<ArrowArrayStream> stream(given);
  const auto check = [&](int code) {
    if (code == 0) return;
    const char* cause = stream.get_last_error(&stream);
    fail("{}", printable(cause != nullptr ? cause : std::strerror(code)));
  };
  Owned<ArrowSchema> schema;
  check(stream.get_schema(&stream, &schema));
  require(std::string_view(schema.format) == "+s", "it is one column, and not a table");
  require(std::cmp_less_equal(schema.n_children, mostColumns), "there are more than {} columns",
          mostColumns);
  require(schema.n_children > 0, "it has no columns");

  Rows rows{.indices = indicesOfPandas(schema.metadata)};
  std::vector<Speller> spellers;
  for (const ArrowSchema* field : std::span(schema.children, schema.n_children)) {
    if (!spellers.emplace_back(spellerFor(*field))) {
      rows.faults[rows.names.size()] =
          field->format[0] == '+' ? "has nested values" : "has raw bytes";
    }
    rows.names.emplace_back(field->name != nullptr ? field->name : "");
  }
  Record cells(spellers.size());
  while (true) {
    Owned<ArrowArray> batch;
    check(stream.get_next(&stream, &batch));
    if (batch.release == nullptr) break;
    for (std::int64_t row = batch.offset; row < batch.offset + batch.length; ++row) {
      for (std::size_t i = 0; i < cells.size(); ++i) {
        cells[i] = spellers[i] ? cellAt(*batch.children[i], row, spellers[i]) : "";
      }
      rows.append(cells);
    }
  }
  require(!rows.places.empty(), "it has no rows");
  rows.text.finish();
  return rows;
}

}  // namespace abele::data
