#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/rows/rows.hpp"

namespace abele::data {

/// A record of delimited text, which may be a title, a comment, a header or a row.
struct Line {
  Rows::Place place{};
  /// Without the empty ones at the end, which `fields` counts.
  Record cells;
  std::size_t fields = 0;
  bool startsWithQuote = false;
  /// What follows the "# " of a comment, which has no cells.
  std::optional<std::string> comment;

  std::size_t filled() const;
  /// Nothing unless it is a comment with so many fields.
  std::optional<Record> commentAsCells(Dialect dialect, std::size_t width) const;
};

/// Reads the lines that start at `first`.
class LineReader {
 public:
  LineReader(const Spool& text, Rows::Place first, Dialect dialect)
      : cursor_(text, first.offset), number_(first.number), dialect_(dialect) {}

  /// False at the end. Throws if a quote is misplaced.
  bool next(Line& line);

 private:
  Cursor cursor_;
  std::int64_t number_;
  Dialect dialect_;
};

/// The start of a text, from which its dialect and its header are told.
struct Opening {
  /// Neither blank nor comments. They end before any that the dialect cannot read.
  std::vector<Line> lines;
  /// The last one above them, which is where NumPy's savetxt puts a header.
  Line comment;

  Opening(const Spool& text, Rows::Place first, Dialect dialect);
};

}  // namespace abele::data
