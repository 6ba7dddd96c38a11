// Columns that only tell the rows apart. In a sorted table they would give the target away.

#pragma once

#include <vector>

#include "data/tables/table.hpp"

namespace abele::data {

/// In fewer rows, any column may rise, or have no value twice.
inline constexpr std::int64_t fewestTellingRows = 10;

enum class ColumnRole {
  Data,
  /// Has a name such as PassengerId, and another value in each row.
  Id,
  /// Has no name, or one that pandas or R gives to the row names that it wrote.
  Index
};

/// One for each column.
std::vector<ColumnRole> rolesOf(const Table& table);
/// Those whose role is Index, in their order. It reads no rows.
std::vector<std::size_t> indexColumns(const Table& table);

/// A column of data is left out only if it has no values.
void warnOfLeavingOut(const Table& table, std::size_t column, ColumnRole role);
/// For a column that is taken as data, but may be an id by another name.
void warnIfLikeId(const Table& table, std::size_t column);

}  // namespace abele::data
