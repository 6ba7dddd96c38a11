// Dates and times as quantities.

#pragma once

#include <optional>
#include <string_view>

#include "abele/dataset.hpp"

namespace abele::data {

/// Seconds since the start of 1970 in UTC, or since midnight for a time without a date.
struct Moment {
  bool hasDate;
  /// A date such as 1/2/2024 has two readings, and 13/2/2024 has one. Where the order is plain, as
  /// in 2024-02-01 or 1 Feb 2024, both are the same.
  std::optional<double> dayFirst;
  std::optional<double> monthFirst;

  std::optional<double> in(DateOrder order) const {
    return order == DateOrder::DayFirst ? dayFirst : monthFirst;
  }
};

/// A date, a time, or a date and then a time. A time that names no zone counts as UTC.
std::optional<Moment> parseMoment(std::string_view text);
/// The seconds of a cell that should hold a date, or else a time. Nothing if it does not.
std::optional<double> secondsIn(std::string_view cell, bool isDate, DateOrder order);

}  // namespace abele::data
