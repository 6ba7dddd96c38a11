#include "data/tables/table.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/shape.hpp"
#include "core/wording.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

/// The first word of a row that sums up the others.
bool isTotal(std::string_view cell) {
  constexpr auto words = std::to_array<std::string_view>(
      {"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "gesamtergebnis",
       "ergebnis", "somme", "suma", "somma", "totale", "totaal", "summa"});
  return std::ranges::count(words, lowerCase(std::string(cell.substr(0, cell.find(':'))))) > 0;
}

/// Without the case, and the # with which NumPy starts a header.
std::string looseName(const std::string& name) {
  return lowerCase(name.substr(std::min(name.find_first_not_of("# "), name.size())));
}

}  // namespace

struct Table::Warnings {
  std::mutex mutex;
  std::set<std::string> given;
};

Table::Table(Rows rows, std::string path, const DataOptions& options)
    : rows_(std::make_shared<const Rows>(std::move(rows))),
      path_(std::move(path)),
      decimalMark_(options.decimalMark),
      dateOrder_(options.dateOrder),
      warnings_(std::make_shared<Warnings>()) {
  require(!decimalMark_ || decimalMark_ == '.' || decimalMark_ == ',',
          "the decimal mark must be '.' or ',', and is '{}'", decimalMark_.value_or(' '));
  setNames(rows_->names);
  survey();
}

Table Table::withNames(const std::vector<std::string>& names) const {
  Table renamed = *this;
  renamed.setNames(names);
  return renamed;
}

void Table::setNames(const std::vector<std::string>& names) {
  columns_.resize(names.size());
  places_.clear();
  placesByLooseName_.clear();
  for (std::size_t i = 0; i < names.size(); ++i) {
    std::string name = composed(std::string(trimmed(names[i])));
    std::ranges::replace(name, '\n', ' ');
    columns_[i].isNamed = !name.empty();
    if (name.empty()) name = nameOfPlace(i);
    require(places_.emplace(name, i).second, "'{}' has two columns named {}", path_, cited(name));
    placesByLooseName_.emplace(looseName(name), i);
    columns_[i].name = std::move(name);
  }
}

void Table::survey() {
  forEach(allRows(), [&](std::int64_t row, const Record& cells) {
    if (row + 1 == rowCount() && isTotal(cells.front()) &&
        ((row > 0 && !columns_.front().isText()) || std::ranges::count(cells, std::string()) > 0)) {
      fail("{} says {}; remove this row, which is not a sample", placeOf(row, 0), cited(cells[0]));
    }
    for (std::size_t i = 0; i < cells.size(); ++i) columns_[i].add(cells[i], row);
  });
}

bool Table::wasIndex(std::size_t column) const {
  return std::ranges::count(rows_->indices, columns_[column].name) > 0;
}

std::vector<std::int64_t> Table::allRows() const { return axisRange(0, rowCount()); }

void Table::forEach(Indices rows, const Rows::Visitor& visit) const {
  rows_->forEach(rows, columns_.size(), visit);
}

Record Table::row(std::int64_t index) const {
  Record found;
  forEach({&index, 1}, [&](std::int64_t /*row*/, const Record& cells) { found = cells; });
  return found;
}

std::size_t Table::memoryHeld() const {
  return rows_->text.memoryHeld() + rows_->places.capacity() * sizeof(Rows::Place);
}

std::optional<std::size_t> Table::findColumn(const std::string& name) const {
  const std::string wanted = composed(std::string(trimmed(name)));
  if (const auto exact = places_.find(wanted); exact != places_.end()) return exact->second;
  for (std::size_t i = 0; !hasHeader() && i < columns_.size(); ++i) {
    if (wanted == std::to_string(i + 1)) return i;
  }
  const auto [begin, end] = placesByLooseName_.equal_range(looseName(wanted));
  if (begin == end || std::next(begin) != end) return std::nullopt;
  return begin->second;
}

std::size_t Table::column(const std::string& name, std::string_view reason) const {
  if (const std::optional<std::size_t> found = findColumn(name)) return *found;
  fail("'{}' has no column {}, {}; it has {}", path_, cited(name), reason,
       hasHeader() ? cited(names())
                   : fmt::format("no header, and the columns 1 to {}", columns_.size()));
}

std::vector<std::size_t> Table::columns(const std::vector<std::string>& names,
                                        std::string_view reason) const {
  std::vector<std::size_t> found(names.size());
  std::ranges::transform(names, found.begin(),
                         [&](const auto& name) { return column(name, reason); });
  return found;
}

std::vector<std::string> Table::names() const {
  std::vector<std::string> names(columns_.size());
  std::ranges::transform(columns_, names.begin(), &Column::name);
  return names;
}

void Table::requireFlat(std::size_t column) const {
  const auto fault = rows_->faults.find(column);
  if (fault == rows_->faults.end()) return;
  fail(
      "'{0}', column {1} {2}, and a cell holds one number, date or text; flatten it, or give "
      "--ignore {1}",
      path_, cited(columns_[column].name), fault->second);
}

char Table::decimalMark(const std::vector<std::size_t>& columns) const {
  if (decimalMark_) return *decimalMark_;
  struct Cell {
    std::string text;
    std::string place;
  };
  const auto first =
      [&](const std::vector<std::size_t>& among,
          std::optional<std::int64_t> Column::Readings::* kind) -> std::optional<Cell> {
    for (const std::size_t i : among) {
      if (const auto at = columns_[i].marks.*kind) return Cell{row(*at)[i], placeOf(*at, i)};
    }
    return std::nullopt;
  };
  constexpr auto withPoint = &Column::Readings::one;
  constexpr auto withComma = &Column::Readings::other;
  // Where these columns leave it open, the other columns of numbers may tell.
  std::vector<std::size_t> telling = columns;
  const std::optional<Cell> open = first(columns, &Column::Readings::both);
  if (open && !first(columns, withPoint) && !first(columns, withComma)) {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].numbers == columns_[i].filled) telling.push_back(i);
    }
  }
  const std::optional<Cell> point = first(telling, withPoint);
  const std::optional<Cell> comma = first(telling, withComma);
  if (point && comma) {
    fail("{} has a decimal comma in {}, but {} has a decimal point in {}", comma->place,
         cited(comma->text), point->place, cited(point->text));
  }
  if (point || comma) return point ? '.' : ',';
  // Where commas or spaces part the cells, a point is a decimal point.
  const bool usesPoints = rows_->dialect.delimiter == ',' || rows_->dialect.delimiter == ' ';
  if (open && (!usesPoints || open->text.find(',') != std::string::npos)) {
    fail("{} is {}, which could have decimals or thousands; give --decimal . or --decimal ,",
         open->place, cited(open->text));
  }
  return '.';
}

std::optional<DateOrder> Table::dateOrder(std::size_t column,
                                          std::optional<DateOrder> settled) const {
  if (dateOrder_) return dateOrder_;
  const auto& [dayFirst, monthFirst, open] = columns_[column].orders;
  if (dayFirst && monthFirst) {
    fail("{}, with the day first, but {}, with the month first", describe(*dayFirst, column),
         describe(*monthFirst, column));
  }
  if (dayFirst || monthFirst) {
    const DateOrder shown = dayFirst ? DateOrder::DayFirst : DateOrder::MonthFirst;
    if (settled && settled != shown) {
      warn(fmt::format("{}, so this column has the {} first, unlike the one that was trained on",
                       describe(dayFirst ? *dayFirst : *monthFirst, column),
                       dayFirst ? "day" : "month"));
    }
    return shown;
  }
  if (open && !settled) {
    fail(
        "{}, and no date there shows whether the day or the month comes first; give --date-order "
        "dmy or --date-order mdy",
        describe(*open, column));
  }
  return settled;
}

std::string Table::placeOf(std::int64_t row, std::size_t column) const {
  return fmt::format("'{}', row {}, column {}", path_, rowNumber(row),
                     cited(columns_[column].name));
}

std::string Table::describe(std::int64_t row, std::size_t column) const {
  return fmt::format("{} is {}", placeOf(row, column), cited(this->row(row)[column]));
}

void Table::warn(const std::string& message) const {
  const std::scoped_lock lock(warnings_->mutex);
  if (warnings_->given.insert(message).second) logAt(LogLevel::Warning, "{}", message);
}

std::string nameOfPlace(std::size_t column) { return fmt::format("column {}", column + 1); }

}  // namespace abele::data
