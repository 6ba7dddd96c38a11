#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

namespace abele::data {

/// What a column holds. The model takes a date or a time as a number of seconds.
enum class ColumnKind { Number, Date, Time, Text };

/// A tally of the cells of a table's column.
struct Column {
  /// The first rows that can be read only one way, only the other way, or both ways to different
  /// ends.
  struct Readings {
    std::optional<std::int64_t> one;
    std::optional<std::int64_t> other;
    std::optional<std::int64_t> both;

    void note(std::optional<double> first, std::optional<double> second, std::int64_t row);
  };

  std::string name;
  /// Whether the header gives that name.
  bool isNamed = false;

  /// How many cells are words that may mean a missing value, and how many are neither that nor
  /// empty.
  std::int64_t gapWords = 0;
  std::int64_t filled = 0;
  /// Of the filled cells: those that start as numbers do, and those of each kind.
  std::int64_t numberLike = 0;
  std::int64_t numbers = 0;
  std::int64_t dates = 0;
  std::int64_t times = 0;
  /// Of the times: those such as "3 days", which among other texts are names.
  std::int64_t spans = 0;
  /// Two capital letters, as for a country.
  std::int64_t codes = 0;

  /// Whether each filled cell is a whole number; above the one before; and above it by 1, with no
  /// point.
  bool isWhole = true;
  bool rises = true;
  bool counts = true;
  /// Of those whole numbers.
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  /// With a decimal point, or a decimal comma.
  Readings marks;
  /// With the day first, or the month.
  Readings orders;

  /// Tallies the next row's cell.
  void add(const std::string& cell, std::int64_t row);

  ColumnKind kind() const;
  bool isText() const { return kind() == ColumnKind::Text; }
  bool isPadding() const { return !isNamed && filled + gapWords == 0; }
  /// Whether this cell of the column is a missing value. Among texts, None is a name. So is NA
  /// among codes, where it is Namibia or North America.
  bool isGap(const std::string& cell) const;

 private:
  std::optional<double> last_;
};

}  // namespace abele::data
