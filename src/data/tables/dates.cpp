#include "data/tables/dates.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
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

/// Only a year of this era tells 1/2024 from a fraction.
Moment startOf(Digits year, int month) {
  const bool isYear = year.count == 4 && 1500 <= year.value && year.value < 2500;
  return plainDate(isYear ? secondsAt(year, month, 1) : std::nullopt);
}

/// Takes the parts of a date and a time off a text in lower case.
class MomentParser {
 public:
  explicit MomentParser(std::string_view text) : text_(text) {}

  bool isDone() const { return text_.empty(); }

  /// With no reading, if the text does not start with a date.
  Moment date() {
    if (name(weekdayNames) > 0) skip(", ");
    if (const int month = name(monthNames); month > 0) return plainDate(afterMonth(month));
    if (const int month = quarter(); month > 0) {
      skip(" -/");
      return startOf(digits(), month);
    }
    // 20240131T103000, where the T tells it from a number.
    if (text_.find('t') == 8 && std::ranges::all_of(text_.substr(0, 8), isDigit)) {
      const Digits year = digits(4);
      const Digits month = digits(2);
      return plainDate(secondsAt(year, month.value, digits(2).value));
    }
    const Digits first = dayOrDigits();
    const char mark = take("-/. ");
    if (mark == '.') skip(" ");
    if (const int month = quarter(); month > 0) return startOf(first, month);
    if (const int month = name(monthNames); month > 0) {
      skip(" -/.,");
      if (first.count != 4)
        return plainDate(first.isShort() ? secondsAt(digits(), month, first.value) : std::nullopt);
      return plainDate(secondsAt(first, month, isDone() ? 1 : digits(2).value));
    }
    const Digits second = digits();
    if (isDone() && (mark == '-' || mark == '/')) {
      if (second.count == 2) return startOf(first, second.value);
      if (first.isShort() && mark == '/') return startOf(second, first.value);
    }
    if (mark == 0 || mark == ' ' || !second.isShort() || take({&mark, 1}) == 0) return {};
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
    const bool followsT = followsDate && take("t") != 0;
    if (followsDate && !followsT) skip(", ");
    Digits hours = digits(followsDate ? 2 : 5);
    if (hours.count == 0 || (followsDate && hours.value > 24)) return {};
    // Behind a date, an hour may stand alone, and behind a T the colons may be left out.
    const auto next = [&] {
      const bool isThere = take(":") != 0 || (followsT && !isDone() && isDigit(text_.front()));
      return isThere ? digits(2) : Digits{0, 2};
    };
    if (!followsDate && !text_.starts_with(':')) return {};
    const Digits minutes = next();
    const Digits seconds = next();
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

  /// As pandas and Python write it: "-1 days +23:00:00" or "1 day, 2:00:00".
  std::optional<double> duration() {
    const int sign = take("-") != 0 ? -1 : 1;
    const Digits days = digits();
    if (days.count == 0 || !word(" day")) return {};
    skip("s, +");
    const std::optional<double> rest = isDone() ? 0 : time(false);
    return rest ? std::optional(86'400.0 * sign * days.value + *rest) : std::nullopt;
  }

 private:
  /// "Jan 2024", "Jan 31st, 2024", or "Jan 31 10:30:00 2024" as C's ctime writes it.
  std::optional<double> afterMonth(int month) {
    skip(" -.,/");
    const Digits day = dayOrDigits();
    if (isDone()) return startOf(day, month).dayFirst;
    skip(" -,/");
    const std::optional<double> clock = text_.find(':') == 2 ? time(false) : 0;
    skip(" ");
    const std::optional<double> date = secondsAt(digits(), month, day.value);
    return day.isShort() && date && clock ? std::optional(*date + *clock) : std::nullopt;
  }

  /// The first month of Q1 to Q4. Otherwise 0.
  int quarter() {
    for (int i = 0; i < 4; ++i) {
      if (word(std::string{'q', static_cast<char>('1' + i)})) return 3 * i + 1;
    }
    return 0;
  }

  Digits dayOrDigits() {
    const Digits number = digits();
    for (const std::string_view ending : {"st", "nd", "rd", "th"}) {
      if (number.isShort() && word(ending)) break;
    }
    return number;
  }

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

  Digits digits(int most = 5) {
    Digits number;
    for (; number.count < most && !isDone() && isDigit(text_.front()); text_.remove_prefix(1)) {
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
  const std::int64_t fewestDigits = text.ends_with(" days") || text.ends_with(" day") ? 1 : 3;
  if (text.size() > longest || std::ranges::count_if(text, isDigit) < fewestDigits)
    return std::nullopt;
  const std::string lower = lowerCase(std::string(text));
  MomentParser parser(lower);
  if (const std::optional<double> span = parser.duration(); span && parser.isDone()) {
    return Moment{false, span, span};
  }
  parser = MomentParser(lower);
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

std::optional<double> secondsIn(std::string_view cell, bool isDate, DateOrder order) {
  if (const std::optional<Moment> moment = parseMoment(cell)) {
    return moment->hasDate == isDate ? moment->in(order) : std::nullopt;
  }
  // pandas writes milliseconds to JSON. Shorter numbers could be days, seconds or 20240131.
  const double value = parseNumber(cell, '.').value_or(0);
  if (!isDate || std::abs(value) < 1e10 || std::abs(value) >= 1e13) return std::nullopt;
  return value / 1000;
}

}  // namespace abele::data
