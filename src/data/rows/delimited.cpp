// CSV and its kin, as spreadsheets, pandas, R and NumPy write them.

#include <algorithm>

#include "core/error_context.hpp"
#include "core/limits.hpp"
#include "core/log.hpp"
#include "core/wording.hpp"
#include "data/rows/dialect.hpp"
#include "data/rows/header.hpp"
#include "data/rows/readers.hpp"

namespace abele::data {
namespace {

class DelimitedReader {
 public:
  DelimitedReader(Rows& rows, const std::string& path, const DataOptions& options)
      : rows_(rows), path_(path), options_(options) {}

  /// Finds the dialect, the header and the rows.
  void read(bool escapesQuotes) {
    takeDialect(escapesQuotes);
    const Opening opening(rows_.text, first_, rows_.dialect);
    // With no line to go by, the text is blank or its first line is wrong. Listing tells which.
    header_ = opening.lines.empty() ? Header{}
                                    : findHeader(opening, rows_.dialect, options_.header, path_);
    rows_.names = header_.names;
    rows_.hasHeader = header_.line.has_value();
    listRows();
    require(!opening.lines.empty(), "'{}' is empty", path_);
    require(!rows_.places.empty(), "'{}' has a header, and no rows below it", path_);
  }

  void warnOfGuesses() const {
    if (header_.hasTitle) {
      logAt(LogLevel::Warning, "'{}': row {} is the {}, and the text above it is not read", path_,
            header_.line.value_or(header_.firstRow), header_.line ? "header" : "first sample");
    }
    if (!header_.line && !options_.header) {
      logAt(LogLevel::Warning, "'{}' has no header, so its columns go by their places, from 1",
            path_);
    }
    if (header_.mayBeRow) {
      logAt(LogLevel::Warning,
            "'{}': its first numbers are taken for the names of the columns, as pandas writes "
            "them; if they are a sample, give --header no",
            path_);
    }
    if (spacers_ > 0) {
      logAt(LogLevel::Warning, "'{}': passed over {} in which every cell is empty", path_,
            counted(spacers_, "row"));
    }
  }

 private:
  void takeDialect(bool escapesQuotes) {
    // Excel reads such a first line, and does not show it.
    std::string buffer;
    const std::string_view start = rows_.text.view(0, 7, buffer);
    if (start.starts_with("sep=") && start.find_first_of("\r\n") == 5) {
      rows_.dialect = {.delimiter = start[4], .escapesQuotes = escapesQuotes};
      first_.offset = start.ends_with("\r\n") ? 7 : 6;
    } else {
      rows_.dialect = findDialect(rows_.text, escapesQuotes, extensionOf(path_) == ".csv");
    }
  }

  void listRows() {
    const std::size_t width = rows_.names.size();
    rows_.places.clear();
    std::vector<std::int64_t> empty;
    LineReader reader(rows_.text, first_, rows_.dialect);
    Line line;
    const auto place = [&] { return fmt::format("'{}', row {}", path_, line.place.number); };
    while (withContext(place, [&] { return reader.next(line); })) {
      if (line.place.number < header_.firstRow) continue;
      if (!isRow(line)) continue;
      if (line.cells.empty() && !line.comment && width > 1) empty.push_back(line.place.number);
      if (!line.comment && (line.cells.size() > width || line.fields < width)) {
        fail("{} has {} cell(s), and {} {}", place(),
             std::min(line.fields, std::max(line.cells.size(), width)),
             header_.line ? "the header has" : "the others have", width);
      }
      rows_.places.push_back(line.place);
    }
    // A spreadsheet pads its end with rows of bare delimiters, and then any others are spacing too.
    const bool isPadded = !empty.empty() && empty.back() == rows_.places.back().number;
    spacers_ = !isPadded ? 0 : std::erase_if(rows_.places, [&](const Rows::Place& row) {
      return std::ranges::binary_search(empty, row.number);
    });
  }

  bool isRow(const Line& line) const {
    const std::size_t width = rows_.names.size();
    const char delimiter = rows_.dialect.delimiter;
    // A row's first cell may start as a comment does.
    if (line.comment) {
      return delimiter != ' ' && width > 1 && line.commentAsCells(rows_.dialect, width);
    }
    // Where every value is missing, pandas writes bare delimiters, or "" for one column.
    return !line.cells.empty() ||
           (width > 1 ? line.fields >= width && delimiter != ' ' : line.startsWithQuote);
  }

  Rows& rows_;
  const std::string& path_;
  const DataOptions& options_;
  Rows::Place first_{0, 1};
  Header header_{};
  std::int64_t spacers_ = 0;
};

}  // namespace

Rows readDelimited(Text text, const std::string& path, const DataOptions& options) {
  Rows rows{.text = std::move(text.spool)};
  requireMemory(static_cast<double>(text.lines) * sizeof(Rows::Place),
                fmt::format("listing the {} lines of '{}'", text.lines, path));
  rows.places.reserve(text.lines);
  DelimitedReader reader(rows, path, options);
  try {
    reader.read(false);
  } catch (const Error&) {
    // A backslash before a quote means itself wherever the file can be read that way.
    if (!text.hasBackslash) throw;
    reader.read(true);
  }
  reader.warnOfGuesses();
  return rows;
}

}  // namespace abele::data
