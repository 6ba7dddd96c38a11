#include "data/dates.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <span>

#include "data/text.hpp"

namespace abele::data {
namespace {

constexpr auto monthNames =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july",
                                     "august", "september", "october", "november", "december"});
constexpr auto weekdayNames = std::to_array<std::string_view>(
    {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"});

struct Digits {
  int value = 0;
  int count = 0;

  bool isShort() const { return count == 1 || count == 2; }
};

std::optional<double> secondsAt(Digits year, int month, int day) {
  namespace chrono = std::chrono;
  if (year.count != 2 && year.count != 4) return std::nullopt;
  // As POSIX reads a year of two digits.
  const int century = year.count == 4 ? 0 : year.value < 69 ? 2000 : 1900;
  const chrono::year_month_day date(chrono::year(century + year.value), chrono::month(month),
                                    chrono::day(day));
  if (!date.ok()) return std::nullopt;
  return chrono::duration<double>(chrono::sys_days(date).time_since_epoch()).count();
}

Moment plainDate(std::optional<double> seconds) { return {true, seconds, seconds}; }

/// Takes the parts of a date and a time off a text in lower case.
class MomentParser {
 public:
  explicit MomentParser(std::string_view text) : text_(text) {}

  bool isDone() const { return text_.empty(); }

  /// With no reading, if the text does not start with a date.
  Moment date() {
    if (name(weekdayNames) > 0) skip(", ");
    if (const int month = name(monthNames); month > 0) {
      skip(" -.");
      const Digits day = digits();
      skip(" -,");
      return plainDate(day.isShort() ? secondsAt(digits(), month, day.value) : std::nullopt);
    }
    const Digits first = digits();
    const char mark = take("-/. ");
    if (const int month = name(monthNames); month > 0 && first.isShort()) {
      skip(" -/.,");
      return plainDate(secondsAt(digits(), month, first.value));
    }
    const Digits second = digits();
    if (mark == 0 || mark == ' ' || !second.isShort()) return {};
    if (first.count == 4 && mark == '-' && second.count == 2 && isDone()) {
      return plainDate(secondsAt(first, second.value, 1));
    }
    if (take({&mark, 1}) == 0) return {};
    const Digits third = digits();
    if (first.count == 4 && third.isShort()) {
      return plainDate(secondsAt(first, second.value, third.value));
    }
    // 21-03-15 may start with its year, and 1.2.10 may be a version.
    const bool hasYear =
        third.count == 4 || mark == '/' || (mark == '.' && first.count + second.count == 4);
    if (!first.isShort() || !hasYear) return {};
    return {true, secondsAt(third, second.value, first.value),
            secondsAt(third, first.value, second.value)};
  }

  /// In UTC. Without a date it may be a duration, and so have more than 24 hours.
  std::optional<double> time(bool followsDate) {
    if (followsDate && take("t") == 0) skip(", ");
    Digits hours = digits();
    if (hours.count == 0 || take(":") == 0 || (followsDate && hours.value > 24)) return {};
    const Digits minutes = digits();
    const Digits seconds = take(":") != 0 ? digits() : Digits{0, 2};
    if (minutes.count != 2 || minutes.value > 59 || seconds.count != 2 || seconds.value > 60) {
      return {};
    }
    const double part = take(".,") != 0 ? fraction() : 0;
    skip(" ");
    if (const bool isLate = word("pm"); isLate || word("am")) {
      if (hours.value > 12) return {};
      hours.value = hours.value % 12 + (isLate ? 12 : 0);
    }
    const std::optional<int> ahead = zone();
    if (!ahead) return {};
    return 3600.0 * hours.value + 60 * (minutes.value - *ahead) + seconds.value + part;
  }

 private:
  /// The minutes by which it is ahead of UTC.
  std::optional<int> zone() {
    skip(" ");
    if (word("z")) return 0;
    if (!word("utc")) word("gmt");
    const char sign = take("+-");
    if (sign == 0) return 0;
    const Digits first = digits();
    const int hours = first.count == 4 ? first.value / 100 : first.value;
    const int minutes = first.count == 4 ? first.value % 100 : take(":") != 0 ? digits().value : 0;
    if ((!first.isShort() && first.count != 4) || hours > 23 || minutes > 59) return {};
    return (sign == '-' ? -1 : 1) * (60 * hours + minutes);
  }

  /// The next character if it is one of these, or else 0.
  char take(std::string_view characters) {
    if (isDone() || characters.find(text_.front()) == std::string_view::npos) return 0;
    const char taken = text_.front();
    text_.remove_prefix(1);
    return taken;
  }

  void skip(std::string_view characters) {
    text_.remove_prefix(std::min(text_.find_first_not_of(characters), text_.size()));
  }

  bool word(std::string_view wanted) {
    const bool isThere = text_.starts_with(wanted);
    if (isThere) text_.remove_prefix(wanted.size());
    return isThere;
  }

  Digits digits() {
    Digits number;
    for (; number.count < 5 && !isDone() && isDigit(text_.front()); text_.remove_prefix(1)) {
      number = {10 * number.value + text_.front() - '0', number.count + 1};
    }
    return number;
  }

  double fraction() {
    double sum = 0;
    for (double unit = 0.1; !isDone() && isDigit(text_.front()); text_.remove_prefix(1)) {
      sum += unit * (text_.front() - '0');
      unit /= 10;
    }
    return sum;
  }

  /// The place, from 1, of the name of which three letters or more come next. Otherwise 0.
  int name(std::span<const std::string_view> names) {
    const auto isLetter = [](char c) { return 'a' <= c && c <= 'z'; };
    const std::string_view letters(text_.begin(), std::ranges::find_if_not(text_, isLetter));
    for (int i = 0; letters.size() >= 3 && i < std::ssize(names); ++i) {
      if (names[i].starts_with(letters) && word(letters)) return i + 1;
    }
    return 0;
  }

  std::string_view text_;
};

}  // namespace

std::optional<Moment> parseMoment(std::string_view text) {
  constexpr std::size_t longest = 64;
  if (text.size() > longest || std::ranges::count_if(text, isDigit) < 3) return std::nullopt;
  const std::string lower = lowerCase(std::string(text));
  MomentParser parser(lower);
  Moment moment = parser.date();
  if (!moment.dayFirst && !moment.monthFirst) {
    parser = MomentParser(lower);
    moment = {false, 0, 0};
  } else if (parser.isDone()) {
    return moment;
  }
  const std::optional<double> time = parser.time(moment.hasDate);
  if (!time || !parser.isDone()) return std::nullopt;
  if (moment.dayFirst) *moment.dayFirst += *time;
  if (moment.monthFirst) *moment.monthFirst += *time;
  return moment;
}

}  // namespace abele::data
