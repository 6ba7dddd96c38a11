#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abele/dataset.hpp"
#include "data/csv.hpp"

namespace abele::data {

/// A CSV or TSV file as a spreadsheet saves it. It is mapped, and a row is parsed when it is read.
class Table {
 public:
  struct Column {
    /// One that the header does not name is "column 1", and so on.
    std::string name;
    bool isNamed;
    /// How many cells have text, how many of those start as numbers do, and how many are numbers.
    std::int64_t filled = 0;
    std::int64_t numberLike = 0;
    std::int64_t numbers = 0;
    /// Whether each cell is the whole number after the one above.
    bool counts = true;
    /// The first rows with a number whose decimal mark must be a point, must be a comma, or could
    /// be either, as in 1.234.
    std::optional<std::int64_t> point;
    std::optional<std::int64_t> comma;
    std::optional<std::int64_t> ambiguous;

    bool isText() const { return numbers == 0 && numberLike < filled; }
    bool isPadding() const { return !isNamed && filled == 0; }
  };

  Table(std::string path, const DataOptions& options);

  const std::string& path() const { return path_; }
  const std::vector<Column>& columns() const { return columns_; }
  std::vector<std::string> names() const;
  /// Neither the header nor blank rows are counted.
  std::int64_t rowCount() const { return std::ssize(rows_); }
  /// A cell for each column.
  Record row(std::int64_t index) const;
  /// The number that a spreadsheet shows beside the row.
  std::int64_t rowNumber(std::int64_t index) const { return rows_[index].number; }
  std::size_t memoryHeld() const { return text_.size() + rows_.size() * sizeof(Row); }

  /// Case matters only where it tells two columns apart.
  std::optional<std::size_t> findColumn(const std::string& name) const;
  /// If there is no such column, throws an error that ends in `reason`.
  std::size_t column(const std::string& name, std::string_view reason) const;
  /// That of the numbers in these columns. Throws if they leave it open, or disagree.
  char decimalMark(const std::vector<std::size_t>& columns) const;

  /// What errors call a cell.
  std::string placeOf(std::int64_t row, std::size_t column) const;
  /// Throws for an empty cell, and for anything else that is not a number.
  double number(const Record& cells, std::int64_t row, std::size_t column, char decimalMark) const;

 private:
  struct Row {
    std::size_t offset;
    std::int64_t number;
  };

  void loadText(const std::string& encoding);
  void findRows();
  void takeHeader();
  void survey();
  /// Returns how many fields the row has.
  std::size_t parse(const Row& row, Record& cells) const;

  std::string path_;
  std::optional<char> decimalMark_;
  std::shared_ptr<const void> memory_;
  /// In UTF-8.
  std::string_view text_;
  char delimiter_ = ',';
  std::vector<Row> rows_;
  std::vector<Column> columns_;
  /// Of the columns, by their names.
  std::map<std::string, std::size_t> places_;
  std::multimap<std::string, std::size_t> placesInLowerCase_;
};

/// A cell as the name of a class or a category, in which 3.0 is the same as 3.
std::string nameIn(std::string cell);

}  // namespace abele::data
