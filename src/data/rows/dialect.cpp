#include "data/rows/dialect.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "data/rows/lines.hpp"
#include "data/tables/dates.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

/// What a dialect makes of the first lines.
struct Cut {
  Dialect dialect;
  std::vector<Line> lines;
  /// The commonest number of fields above 1, and how many lines have it.
  std::size_t fields = 0;
  std::size_t even = 0;
  /// Whether a line below the first of those has another number.
  bool isRagged = false;

  Cut(const Spool& text, Dialect tried)
      : dialect(tried), lines(Opening(text, {0, 1}, tried).lines) {
    std::map<std::size_t, std::size_t> counts;
    for (const Line& line : lines) {
      if (line.fields < 2 || ++counts[line.fields] < even) continue;
      fields = line.fields;
      even = counts[fields];
    }
    const auto first = std::ranges::find(lines, fields, &Line::fields);
    isRagged = std::cmp_less(even, lines.end() - first);
  }
};

/// With one space between cells, two are an empty cell. Otherwise they only align the columns.
Cut cutAtSpaces(const Spool& text, Dialect dialect) {
  dialect.delimiter = ' ';
  Cut single(text, dialect);
  dialect.isAligned = true;
  Cut aligned(text, dialect);
  const bool isSingle =
      single.even > 0 && !single.isRagged && (aligned.isRagged || single.fields == aligned.fields);
  return isSingle ? single : aligned;
}

/// Whether the other delimiter only seems to cut: a decimal comma, or a tab among aligned columns.
bool isWithinCells(const Cut& other, const Cut& spaces) {
  const Record& cells = spaces.lines.back().cells;
  if (other.dialect.delimiter == '\t') {
    return spaces.fields > other.fields &&
           other.lines.back().cells.front().find("  ") != std::string::npos;
  }
  return other.dialect.delimiter == ',' && spaces.even > other.even &&
         std::ranges::all_of(cells, [](const std::string& cell) {
           return cell.find(',') == std::string::npos || parseNumber(cell, ',');
         });
}

/// As "soil type" above "dry sand" are.
bool arePhrases(const Cut& spaces) {
  const auto isWords = [](const Line& line) {
    return !line.startsWithQuote && std::ranges::none_of(line.cells, startsLikeNumber);
  };
  return spaces.fields <= 3 && std::ranges::all_of(spaces.lines, isWords);
}

/// Spaces are common within cells, so they part them only where nothing else does.
bool prefersSpaces(const Cut& other, const Cut& spaces) {
  if (2 * spaces.even < spaces.lines.size() + (spaces.isRagged ? 1 : 0) || spaces.even == 0) {
    return false;
  }
  // One word names one column, whose cells may have several.
  const Line& first = spaces.lines.front();
  if (first.fields == 1 && !first.startsWithQuote) return false;
  if (spaces.even > (other.isRagged ? 1 : 2) * other.even) return true;
  return !spaces.isRagged && isWithinCells(other, spaces);
}

}  // namespace

Dialect findDialect(const Spool& text, bool escapesQuotes, bool isCalledCsv) {
  // Commas are also decimal marks, so they lose a tie. One column has no delimiter, and any serves.
  Cut best(text, {.delimiter = '\t', .escapesQuotes = escapesQuotes});
  for (const char delimiter : {';', ',', '|'}) {
    Cut cut(text, {.delimiter = delimiter, .escapesQuotes = escapesQuotes});
    if (cut.even > best.even) best = std::move(cut);
  }
  const Cut spaces = cutAtSpaces(text, best.dialect);
  if (!prefersSpaces(best, spaces) || (isCalledCsv && arePhrases(spaces))) return best.dialect;
  Dialect dialect = spaces.dialect;
  // If the first full line has a date, then a header above it is short.
  const auto full = std::ranges::find(spaces.lines, spaces.fields, &Line::fields);
  dialect.joinsTimes =
      full != spaces.lines.begin() && std::ranges::any_of(full->cells, [](const std::string& cell) {
        return parseMoment(cell).has_value();
      });
  return dialect;
}

}  // namespace abele::data
