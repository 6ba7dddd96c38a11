#include "data/tables/targets.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/bounds.hpp"
#include "data/tables/cells.hpp"
#include "data/tables/dates.hpp"
#include "data/text.hpp"

namespace abele::data {

std::vector<std::int64_t> rowsWithTargets(const Table& table, const DataOptions& options,
                                          const std::vector<std::string>& targets,
                                          const std::vector<std::string>& classes) {
  std::vector<std::size_t> columns = table.columns(targets, targetReason);
  for (const std::size_t column : columns) table.requireFlat(column);
  std::erase_if(columns, [&](auto i) { return table.columns()[i].filled == table.rowCount(); });
  if (columns.empty()) return table.allRows();

  const std::vector<std::size_t> categorical =
      table.columns(options.categorical, "which is to be categorical");
  const NameIndex known(classes);
  const auto isMissing = [&](const std::string& cell, std::size_t i) {
    if (cell.empty() || !maySayMissing(cell)) return cell.empty();
    if (!classes.empty()) return !known.find(cell);
    const Column& column = table.columns()[i];
    if (column.isText() && std::ranges::count(categorical, i) > 0) return false;
    if (column.isGap(cell)) return true;
    table.warn(fmt::format("'{}', column {} has {}, which counts as a class, and not as missing",
                           table.path(), cited(column.name), cited(cell)));
    return false;
  };
  std::vector<std::int64_t> rows;
  table.forEach(table.allRows(), [&](std::int64_t row, const Record& cells) {
    if (std::ranges::none_of(columns, [&](std::size_t i) { return isMissing(cells[i], i); })) {
      rows.push_back(row);
    }
  });
  require(!rows.empty(), "'{}' has no row with a value for the target {}", table.path(),
          cited(targets));
  return rows;
}

void selectRows(Dataset::Contents& contents, Indices withTargets) {
  const Table& table = *contents.table;
  if (std::ssize(withTargets) == table.rowCount()) return;
  std::vector<std::int64_t> kept = contents.samples();
  if (std::erase_if(kept,
                    [&](auto row) { return !std::ranges::binary_search(withTargets, row); }) == 0) {
    return;
  }
  require(!kept.empty(), "this part of {} has no row with a target", contents.description);
  table.warn(fmt::format("'{}': left out {} with no target", table.path(),
                         counted(table.rowCount() - std::ssize(withTargets), "row")));
  contents.select(std::move(kept));
}

Dataset withTargets(const Dataset& data) {
  if (!data.contents().table) return data;
  const auto contents = std::make_shared<Dataset::Contents>(data.contents());
  const DataOptions& options = contents->options;
  selectRows(*contents, rowsWithTargets(*contents->table, options, options.targets));
  return Dataset(contents);
}

Array targetValues(const Table& table, const std::vector<std::string>& targets) {
  const std::vector<std::size_t> columns = table.columns(targets, targetReason);
  const char mark = table.decimalMark(columns);
  std::vector<DateOrder> orders;
  for (const std::size_t column : columns) {
    const bool isDate = table.columns()[column].kind() == ColumnKind::Date;
    orders.push_back(
        (isDate ? table.dateOrder(column, {}) : std::nullopt).value_or(DateOrder::DayFirst));
  }
  const Array values(DataType::DOUBLE, {table.rowCount(), std::ssize(columns)});
  auto* out = values.data<double>();
  table.forEach(table.allRows(), [&](std::int64_t row, const Record& cells) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const std::size_t column = columns[i];
      const ColumnKind kind = table.columns()[column].kind();
      const bool isMoment = kind == ColumnKind::Date || kind == ColumnKind::Time;
      const std::optional<double> value =
          isMoment ? secondsIn(cells[column], kind == ColumnKind::Date, orders[i])
                   : parseNumber(cells[column], mark);
      if (!value && !maySayMissing(cells[column])) {
        fail("{} is {}, which is not a {}; correct it, or remove the row",
             table.placeOf(row, column), cited(cells[column]),
             !isMoment                  ? "number"
             : kind == ColumnKind::Date ? "date"
                                        : "time");
      }
      *out++ = value.value_or(0);
    }
  });
  return values;
}

NamedLabels targetClasses(const Table& table, const std::string& target, Indices rows,
                          const std::vector<std::string>& known) {
  const std::size_t column = table.column(target, targetReason);
  const std::string work = fmt::format("listing more of the classes in '{}'", table.path());
  const NameIndex index(known);
  NamedLabels result{Array(DataType::INT64, {table.rowCount()})};
  const std::span labels(result.labels.data<std::int64_t>(), table.rowCount());
  std::ranges::fill(labels, -1);
  // Only the table can tell that 1.000 is 1.
  const Column& tally = table.columns()[column];
  const bool hasZeros =
      tally.isWhole && tally.most < 1000 && tally.marks.both && table.decimalMark({column}) == '.';
  // The classes are numbered as they come, and then again in their order.
  std::map<std::string, std::int64_t> numbers;
  table.forEach(rows, [&](std::int64_t row, const Record& cells) {
    std::string cell = cells[column];
    if (hasZeros && cell.ends_with(".000") && !index.find(cell)) cell.resize(cell.size() - 4);
    const std::optional<std::int64_t> place = index.find(cell);
    const auto [found, isNew] =
        numbers.try_emplace(place ? known[*place] : nameIn(cell), std::ssize(numbers));
    if (isNew) {
      result.names.push_back(found->first);
      requireRoomToGrow(numbers.size(), bytesPerEntry, work);
    }
    labels[row] = found->second;
  });
  sortNames(result.names);
  std::vector<std::int64_t> sorted(numbers.size());
  for (std::size_t i = 0; i < sorted.size(); ++i) sorted[numbers.at(result.names[i])] = i;
  for (std::int64_t& label : labels) label = label < 0 ? label : sorted[label];
  return result;
}

}  // namespace abele::data
