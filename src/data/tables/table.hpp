#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abele/dataset.hpp"
#include "data/rows/rows.hpp"
#include "data/tables/column.hpp"

namespace abele::data {

/// Rows from a file of any format, and what each of their columns holds.
class Table {
 public:
  /// Messages call it by `path`.
  Table(Rows rows, std::string path, const DataOptions& options);

  /// The same rows under other names. Names beyond its columns are of new ones, with empty cells.
  Table withNames(const std::vector<std::string>& names) const;

  const std::string& path() const { return path_; }
  const std::vector<Column>& columns() const { return columns_; }
  std::vector<std::string> names() const;
  bool hasHeader() const { return rows_->hasHeader; }
  bool omitsGaps() const { return rows_->omitsGaps; }
  /// Whether the file says that this column was the index of a DataFrame.
  bool wasIndex(std::size_t column) const;
  /// Neither the header nor blank rows are counted.
  std::int64_t rowCount() const { return std::ssize(rows_->places); }
  std::vector<std::int64_t> allRows() const;
  /// Gives `visit` a cell for each column. Rows are read fastest in their order.
  void forEach(Indices rows, const Rows::Visitor& visit) const;
  Record row(std::int64_t index) const;
  /// The number that a spreadsheet shows beside the row.
  std::int64_t rowNumber(std::int64_t index) const { return rows_->places[index].number; }
  std::size_t memoryHeld() const;
  std::uint64_t textSize() const { return rows_->text.size(); }

  /// Case matters only where it tells two columns apart. With no header, a name may be a place.
  std::optional<std::size_t> findColumn(const std::string& name) const;
  /// If there is no such column, throws an error that ends in `reason`.
  std::size_t column(const std::string& name, std::string_view reason) const;
  std::vector<std::size_t> columns(const std::vector<std::string>& names,
                                   std::string_view reason) const;
  /// Throws if the column holds what is no cell, such as lists.
  void requireFlat(std::size_t column) const;

  /// That of the numbers in these columns. Throws if they leave it open, or disagree.
  char decimalMark(const std::vector<std::size_t>& columns) const;
  /// The option's, or else what the column's dates show, or else `settled`. Nothing if it makes no
  /// difference. Throws if it stays open, or the dates disagree.
  std::optional<DateOrder> dateOrder(std::size_t column, std::optional<DateOrder> settled) const;

  /// What errors call a cell.
  std::string placeOf(std::int64_t row, std::size_t column) const;
  /// Logs a warning once, though training and validation each prepare the table.
  void warn(const std::string& message) const;

 private:
  struct Warnings;

  void setNames(const std::vector<std::string>& names);
  void survey();
  /// Such as "'a.csv', row 2, column 'b' is '1,5'".
  std::string describe(std::int64_t row, std::size_t column) const;

  std::shared_ptr<const Rows> rows_;
  std::string path_;
  std::optional<char> decimalMark_;
  std::optional<DateOrder> dateOrder_;
  std::vector<Column> columns_;
  /// Of the columns, by their names.
  std::map<std::string, std::size_t> places_;
  std::multimap<std::string, std::size_t> placesByLooseName_;
  std::shared_ptr<Warnings> warnings_;
};

/// What a column with no name is called: "column 1", and so on.
std::string nameOfPlace(std::size_t column);

}  // namespace abele::data
