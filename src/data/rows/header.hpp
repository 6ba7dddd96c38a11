#pragma once

#include <optional>
#include <string>

#include "data/rows/lines.hpp"

namespace abele::data {

struct Header {
  /// One for each column, all empty if the table has no header.
  Record names;
  /// The number of the line that gives the names, if one does.
  std::optional<std::int64_t> line;
  /// The rows are those of the lines from this one on.
  std::int64_t firstRow;
  /// Whether text above the table is passed over.
  bool hasTitle;
  /// Whether the names are so few numbers that a row could have them by chance.
  bool mayBeRow = false;
};

/// There must be a line. `isGiven` says whether there is a header, where the user has said so.
/// Throws if the first line could be names or data.
Header findHeader(const Opening& opening, Dialect dialect, std::optional<bool> isGiven,
                  const std::string& path);

}  // namespace abele::data
