#include "data/table_ids.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/wording.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

/// In fewer rows, any column may rise, or have no value twice.
constexpr std::int64_t fewestTellingRows = 10;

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
  constexpr auto words =
      std::to_array<std::string_view>({"id", "index", "idx", "level_0", "row", "rowid", "rownames",
                                       "row.names", "rownumber", "row_number", "uuid", "#"});
  const std::string lower = lowerCase(name);
  if (std::ranges::count(words, lower) > 0 || lower.starts_with("id_")) return true;
  if (name.size() < 3 || !lower.ends_with("id")) return false;
  // As in plant_id and PlantId, and not in acid or ACID.
  const char before = name[name.size() - 3];
  return std::string_view("_ .-").find(before) != std::string_view::npos ||
         (name[name.size() - 2] == 'I' && 'a' <= before && before <= 'z');
}

/// Those that are ids by their name or their place, if their values bear that out.
std::vector<std::size_t> likelyIds(const Table& table, const std::vector<ColumnRole>& roles) {
  const std::vector<Column>& columns = table.columns();
  if (table.rowCount() < fewestTellingRows) return {};
  if (!table.hasHeader()) {
    return columns[0].counts ? std::vector<std::size_t>{0} : std::vector<std::size_t>();
  }
  // R's read.csv calls a first column with no name X. Beside a Y, that is a coordinate.
  bool mayBeFromR = std::ranges::count(columns, "Y", &Column::name) == 0;
  std::vector<std::size_t> likely;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Column& column = columns[i];
    if (roles[i] == ColumnRole::Index || column.isPadding()) continue;
    mayBeFromR = mayBeFromR && isCalled(column.name, "X");
    const bool isQuantity =
        !column.isWhole && (column.numbers == column.filled || column.dates > 0);
    if ((mayBeFromR || isNamedAsId(column.name)) && !isQuantity) likely.push_back(i);
  }
  return likely;
}

}  // namespace

std::vector<ColumnRole> rolesOf(const Table& table) {
  std::vector<ColumnRole> roles(table.columns().size(), ColumnRole::Data);
  for (const std::size_t i : indexColumns(table)) roles[i] = ColumnRole::Index;
  std::map<std::size_t, std::vector<std::size_t>> hashes;
  for (const std::size_t i : likelyIds(table, roles)) {
    roles[i] = ColumnRole::Id;
    if (!table.columns()[i].rises || table.columns()[i].filled < table.rowCount()) hashes[i] = {};
  }
  if (hashes.empty()) return roles;

  requireMemory(static_cast<double>(hashes.size()) * table.rowCount() * 2 * sizeof(std::size_t),
                fmt::format("comparing the ids in '{}'", table.path()));
  table.forEach(table.allRows(), [&](std::int64_t /*row*/, const Record& cells) {
    for (auto& [i, values] : hashes) values.push_back(std::hash<std::string>()(cells[i]));
  });
  // Real ids have a few repeats.
  for (auto& [i, values] : hashes) {
    std::ranges::sort(values);
    if (10 * std::ranges::unique(values).size() >= values.size()) roles[i] = ColumnRole::Data;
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

void warnIfRising(const Table& table, std::size_t column) {
  const Column& tally = table.columns()[column];
  if (!tally.rises || tally.filled < fewestTellingRows) return;
  table.warn(fmt::format("'{0}', column {1} {2}; if it is an id, give --ignore {1}", table.path(),
                         cited(tally.name),
                         tally.counts ? "counts the rows" : "rises in every row"));
}

}  // namespace abele::data
