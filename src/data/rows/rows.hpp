// The form that every format of table is read into. All that gives cells a meaning lies above it.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "data/rows/spool.hpp"
#include "data/source.hpp"
#include "data/tables/csv.hpp"

namespace abele::data {

/// Rows of cells, kept as delimited text and parsed when they are read.
struct Rows {
  struct Place {
    std::uint64_t offset;
    /// What messages and predictions call the row.
    std::int64_t number;
  };
  using Visitor = std::function<void(std::int64_t row, const Record& cells)>;

  /// One for each column. A column may have none.
  Record names;
  bool hasHeader = true;
  /// Whether a column that is missing in all rows leaves no trace, as in JSON.
  bool omitsGaps = false;
  /// The names of the columns that the file itself calls its index.
  Record indices;
  /// For a column that can only be ignored: why, as in "holds lists".
  std::map<std::size_t, std::string> faults;

  Spool text;
  Dialect dialect;
  std::vector<Place> places;

  /// Gives `visit` these rows, each with `width` cells. Any thread may call this.
  void forEach(Indices rows, std::size_t width, const Visitor& visit) const;
  /// Adds a row of a format that is not delimited text. `text.finish()` must follow the last.
  void append(const Record& cells);
};

}  // namespace abele::data
