#include "data/rows/header.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <span>

#include "core/error.hpp"
#include "data/tables/cells.hpp"
#include "data/tables/dates.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

using Lines = std::span<const Line>;

enum class Verdict {
  Names,
  /// Texts above other texts, or numbers that count as pandas numbers its columns. These are names,
  /// unless a line above has better ones.
  Texts,
  Numbered,
  Data,
  Unclear
};

/// What lies below a cell of the first line.
struct Below {
  std::int64_t numbers = 0;
  std::int64_t moments = 0;
  std::int64_t texts = 0;
  bool hasFractions = false;
  std::set<std::string_view> names;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;

  Below(const std::vector<const Record*>& rows, std::size_t column) {
    for (const Record* row : rows) {
      if (column >= row->size()) continue;
      const std::string& cell = (*row)[column];
      if (maySayMissing(cell)) continue;
      if (const std::optional<double> number = numberIn(cell)) {
        ++numbers;
        hasFractions |= cell.find_first_of(".,") != std::string::npos;
        least = std::min(least, *number);
        most = std::max(most, *number);
      } else {
        ++(parseMoment(cell) ? moments : texts);
        names.insert(cell);
      }
    }
  }

  bool areCategories() const { return texts >= 10 && 4 * std::ssize(names) <= texts; }
  bool areFarFrom(double x) const {
    return numbers >= 10 && std::max(least - x, x - most) > most - least;
  }
};

/// How the cells of a line compare with those below them.
struct Evidence {
  /// Cells that are texts, and how many of those lie above quantities, above a few texts that
  /// recur, or come again below.
  std::size_t texts = 0;
  std::size_t aboveQuantities = 0;
  std::size_t aboveCategories = 0;
  std::size_t repeated = 0;
  std::size_t moments = 0;
  std::vector<double> numbers;
  /// Of those numbers: each is the whole number after the last; all lie among the numbers below;
  /// all lie far from them; all lie above fractions.
  bool count = true;
  bool areTypical = true;
  bool areFar = true;
  bool areAboveFractions = true;

  explicit Evidence(Lines lines) {
    const Record& cells = lines.front().cells;
    std::vector<const Record*> rows;
    for (const Line& line : lines.subspan(1, std::min<std::size_t>(lines.size() - 1, 100))) {
      // Files that were joined repeat their header.
      if (line.cells != cells) rows.push_back(&line.cells);
    }
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (maySayMissing(cells[i])) continue;
      const Below below(rows, i);
      if (const std::optional<double> number = numberIn(cells[i])) {
        count &= std::ranges::all_of(cells[i], isDigit) &&
                 (numbers.empty() || *number == numbers.back() + 1);
        areTypical &= below.numbers == 0 || (below.least <= *number && *number <= below.most);
        areFar &= below.areFarFrom(*number);
        areAboveFractions &= below.hasFractions;
        numbers.push_back(*number);
      } else if (parseMoment(cells[i]) && below.numbers <= below.moments) {
        ++moments;
      } else {
        ++texts;
        aboveQuantities += below.numbers + below.moments > below.texts ? 1 : 0;
        repeated += below.names.count(cells[i]);
        aboveCategories += below.areCategories() ? 1 : 0;
      }
    }
  }
};

/// Whether the first of the lines names the columns of the others.
Verdict judge(Lines lines) {
  const Evidence found(lines);
  const std::vector<double>& numbers = found.numbers;
  const bool areYears =
      std::ranges::all_of(numbers, [](double x) { return 1800 <= x && x < 2200; });
  // Numbers may name columns, as wavelengths do.
  const bool hasName = found.repeated == 0 && found.aboveQuantities + found.aboveCategories > 0;
  if (hasName && found.moments == 0 && numbers.size() > 1 && (found.areFar || found.count))
    return Verdict::Names;
  if (found.aboveQuantities > 0) {
    // It may also be a row with a wrong cell.
    const bool mayBeNames = areYears || (found.count && numbers.size() > 1);
    const std::size_t likeData = (mayBeNames ? 0 : numbers.size()) + found.moments + found.repeated;
    return likeData > found.texts - found.repeated ? Verdict::Unclear : Verdict::Names;
  }
  if (numbers.empty() && found.moments == 0) {
    return 2 * found.repeated > found.texts ? Verdict::Data : Verdict::Texts;
  }
  if (found.repeated > 0 || found.moments > 0 || lines.size() == 1) return Verdict::Data;
  if (!found.count) return found.areFar && numbers.size() >= 3 ? Verdict::Unclear : Verdict::Data;
  if (areYears) return found.areTypical ? Verdict::Data : Verdict::Names;
  if (numbers.front() == 0 && (numbers.size() >= 3 || found.areAboveFractions)) {
    return Verdict::Numbered;
  }
  if (numbers.size() == 1) return Verdict::Data;
  if (numbers.size() >= 10 || (numbers.size() >= 3 && found.areAboveFractions)) {
    return Verdict::Numbered;
  }
  return found.areTypical ? Verdict::Data : Verdict::Unclear;
}

std::size_t medianOf(Lines lines, const auto& measure) {
  std::vector<std::size_t> values;
  for (const Line& line : lines) values.push_back(std::invoke(measure, line));
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Titles lie above the first line that is about as full as most are.
std::size_t firstFull(Lines lines) {
  const std::size_t width = medianOf(lines, [](const Line& line) { return line.cells.size(); });
  const std::size_t fill = medianOf(lines, &Line::filled);
  const auto found = std::ranges::find_if(lines, [&](const Line& line) {
    return line.cells.size() >= width && 2 * line.filled() >= fill;
  });
  return found == lines.end() ? 0 : found - lines.begin();
}

/// NumPy's savetxt writes the header as it is given, so it may have another delimiter.
std::optional<Record> namesInComment(const Line& line, Dialect dialect, std::size_t width,
                                     Verdict below) {
  if (!line.comment) return std::nullopt;
  std::vector<Dialect> dialects = {dialect, {}, {.delimiter = ' ', .isAligned = true}};
  if (below == Verdict::Texts) dialects.resize(1);
  for (const Dialect each : dialects) {
    const std::optional<Record> names = line.commentAsCells(each, width);
    const auto isProse = [](const std::string& name) {
      return name.ends_with(',') || name.ends_with(':');
    };
    if (names && std::ranges::none_of(*names, isProse)) return names;
  }
  return std::nullopt;
}

/// R leaves the column of row names out of its header. Those names all differ.
bool lacksRowNames(const Line& header, Lines rows, std::size_t width) {
  std::set<std::string> seen;
  return header.fields + 1 == width && header.filled() == header.fields &&
         std::ranges::all_of(rows,
                             [&](const Line& row) { return seen.insert(row.cells[0]).second; });
}

/// Whether the first of the lines is a row with many gaps, and not a title.
bool isSparseRow(Lines lines, std::size_t width) {
  if (lines.front().fields < width) return false;
  const Evidence found(lines);
  return found.aboveQuantities == 0 &&
         (found.texts == found.repeated || found.numbers.size() + found.moments > 0);
}

}  // namespace

Header findHeader(const Opening& opening, Dialect dialect, std::optional<bool> isGiven,
                  const std::string& path) {
  const Lines lines = opening.lines;
  std::size_t first = firstFull(lines);
  const Lines table = lines.subspan(first);
  const std::size_t width = medianOf(table, &Line::fields);
  const Verdict verdict = isGiven == false ? Verdict::Data : judge(table);
  const bool isData = !isGiven.value_or(verdict != Verdict::Data);
  while (isData && first > 0 && isSparseRow(lines.subspan(first - 1), width)) --first;
  const auto namedBy = [&](const Line& line, Record names, bool hasTitle) {
    return Header{std::move(names), line.place.number, line.place.number + 1, hasTitle};
  };

  if (verdict != Verdict::Names && isGiven != false) {
    if (first > 0 && (verdict != Verdict::Texts || lines[first - 1].startsWithQuote)) {
      const Line& above = lines[first - 1];
      Record names = above.cells;
      if (lacksRowNames(above, table, width)) names.emplace(names.begin());
      if (above.fields >= width && 2 * above.filled() > width &&
          judge(lines.subspan(first - 1)) == Verdict::Names) {
        names.resize(table.front().cells.size());
      }
      if (names.size() > above.cells.size()) return namedBy(above, names, first > 1);
    }
    if (const auto names = namesInComment(opening.comment, dialect, width, verdict)) {
      return namedBy(opening.comment, *names, false);
    }
  }
  require(verdict != Verdict::Unclear || isGiven,
          "'{}', row {} could name the columns, or hold data; give --header yes or --header no",
          path, lines[first].place.number);
  if (!isData) {
    Header header = namedBy(lines[first], lines[first].cells, first > 0);
    header.mayBeRow = !isGiven && verdict == Verdict::Numbered && width <= 3;
    return header;
  }
  // Rows with no value at all are not among the lines.
  const std::int64_t start =
      first > 0 ? lines[first].place.number : opening.comment.place.number + 1;
  return {Record(width), std::nullopt, start, first > 0};
}

}  // namespace abele::data
