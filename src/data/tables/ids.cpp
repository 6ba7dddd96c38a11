#include "data/tables/ids.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/wording.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

/// Also with the suffix that pandas and R give to a repeated name: X.1 for X.
bool isCalled(std::string_view name, std::string_view stem) {
  if (!name.starts_with(stem)) return false;
  name.remove_prefix(stem.size());
  return name.empty() || (name.starts_with('.') && std::ranges::all_of(name.substr(1), isDigit));
}

/// As pandas, pyarrow and R's readr name what had no name.
bool isNamedAsIndex(const std::string& name) {
  return isCalled(name, "Unnamed: 0") || name.starts_with("__index_level_") || name == "...1";
}

bool isNamedAsId(const std::string& name) {
  constexpr auto words = std::to_array<std::string_view>(
      {"id", "index", "idx", "row", "rowid", "rownames", "row.names", "rownumber", "row_number",
       "row_index", "uuid", "#", "no.", "nr", "nr.", "s.no"});
  const std::string lower = lowerCase(name);
  if (std::ranges::count(words, lower) > 0 || lower.starts_with("id_")) return true;
  if (name.size() < 3 || !lower.ends_with("id")) return false;
  // As in plant_id and PlantId, and not in acid or ACID.
  const char before = name[name.size() - 3];
  return std::string_view("_ .-").find(before) != std::string_view::npos ||
         (name[name.size() - 2] == 'I' && 'a' <= before && before <= 'z');
}

/// As pandas' reset_index names what it moves to the front.
bool isNamedAsOldIndex(const std::string& name) {
  return name == "index" || (name.size() == 7 && name.starts_with("level_") && isDigit(name[6]));
}

/// Whether the column has whole numbers so close together that chance would repeat some. If none
/// is repeated, they number the rows, which may have been shuffled or thinned out since.
bool isDense(const Column& column, std::int64_t rows) {
  const auto count = static_cast<double>(rows);
  return rows >= fewestTellingRows && column.isWhole && column.filled == rows &&
         column.most - column.least < std::max(count, count * count / 20);
}

/// For some columns, how many different values show that each is an id.
using Suspects = std::map<std::size_t, std::int64_t>;

/// By their names or their places.
Suspects likelyIds(const Table& table, const std::vector<ColumnRole>& roles) {
  const std::vector<Column>& columns = table.columns();
  const std::int64_t rows = table.rowCount();
  if (rows < fewestTellingRows) return {};
  if (!table.hasHeader()) {
    const Column& first = columns[0];
    const auto count = static_cast<double>(rows);
    const bool numbersRows = first.counts || (first.rises && first.most < 4 * count) ||
                             (first.least < count && isDense(first, rows));
    return numbersRows && first.filled == rows ? Suspects{{0, rows}} : Suspects();
  }
  // R's read.csv calls a first column with no name X. Beside a Y, that is a coordinate.
  bool mayBeFromR = std::ranges::count(columns, "Y", &Column::name) == 0;
  bool mayBeFromPandas = true;
  Suspects likely;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Column& column = columns[i];
    if (roles[i] == ColumnRole::Index || column.isPadding()) continue;
    mayBeFromR = mayBeFromR && isCalled(column.name, "X");
    mayBeFromPandas = mayBeFromPandas && isNamedAsOldIndex(column.name);
    if (!column.isWhole && (column.numbers == column.filled || column.dates > 0)) continue;
    if (mayBeFromPandas && column.isWhole) {
      // Frames that were joined or resampled repeat their index.
      likely[i] = std::max(fewestTellingRows, rows / 10);
    } else if (mayBeFromR || mayBeFromPandas || isNamedAsId(column.name) || table.wasIndex(i) ||
               (!column.isNamed && isDense(column, rows))) {
      likely[i] = rows * 9 / 10 + 1;  // Real ids have a few repeats.
    }
  }
  return likely;
}

/// Those that have enough different values.
Suspects confirmed(const Table& table, Suspects suspects) {
  std::map<std::size_t, std::vector<std::size_t>> hashes;
  for (const auto& [i, enough] : suspects) {
    if (!table.columns()[i].rises || table.columns()[i].filled < table.rowCount()) hashes[i] = {};
  }
  if (hashes.empty()) return suspects;

  requireMemory(static_cast<double>(hashes.size()) * table.rowCount() * 2 * sizeof(std::size_t),
                fmt::format("comparing the ids in '{}'", table.path()));
  table.forEach(table.allRows(), [&](std::int64_t /*row*/, const Record& cells) {
    for (auto& [i, values] : hashes) values.push_back(std::hash<std::string>()(cells[i]));
  });
  for (auto& [i, values] : hashes) {
    std::ranges::sort(values);
    const auto repeats = std::ranges::unique(values);
    if (repeats.begin() - values.begin() < suspects[i]) suspects.erase(i);
  }
  return suspects;
}

}  // namespace

std::vector<ColumnRole> rolesOf(const Table& table) {
  std::vector<ColumnRole> roles(table.columns().size(), ColumnRole::Data);
  for (const std::size_t i : indexColumns(table)) roles[i] = ColumnRole::Index;
  for (const auto& [i, enough] : confirmed(table, likelyIds(table, roles))) {
    roles[i] = ColumnRole::Id;
  }
  return roles;
}

std::vector<std::size_t> indexColumns(const Table& table) {
  std::vector<std::size_t> found;
  bool leads = table.hasHeader();
  for (std::size_t i = 0; i < table.columns().size(); ++i) {
    const Column& column = table.columns()[i];
    leads = leads && !column.isNamed;
    if (!column.isPadding() && (leads || isNamedAsIndex(column.name))) found.push_back(i);
  }
  return found;
}

void warnOfLeavingOut(const Table& table, std::size_t column, ColumnRole role) {
  table.warn(fmt::format("'{}': left out {}, which {}", table.path(),
                         cited(table.columns()[column].name),
                         role == ColumnRole::Index ? "is the index of the rows"
                         : role == ColumnRole::Id  ? "is an id"
                                                   : "has no values"));
}

void warnIfLikeId(const Table& table, std::size_t column) {
  const Column& tally = table.columns()[column];
  const std::int64_t rows = table.rowCount();
  const bool rises = tally.rises && tally.filled >= fewestTellingRows;
  if (!rises && (!isDense(tally, rows) || confirmed(table, {{column, rows}}).empty())) return;
  table.warn(fmt::format("'{0}', column {1} {2}; if it is an id, give --ignore {1}", table.path(),
                         cited(tally.name),
                         tally.counts ? "counts the rows"
                         : rises      ? "rises in every row"
                                      : "has a different whole number in every row"));
}

}  // namespace abele::data
