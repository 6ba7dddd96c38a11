// Matching a table's columns with the names that the options and a model give.

#pragma once

#include <memory>
#include <vector>

#include "data/preprocessing.hpp"
#include "data/tables/table.hpp"

namespace abele::data {

/// The columns that the options name. Throws if one is not there.
struct NamedColumns {
  std::vector<std::size_t> targets;
  std::vector<std::size_t> ignored;
  std::vector<std::size_t> categorical;
  std::vector<std::size_t> kept;

  NamedColumns(const Table& table, const DataOptions& options);

  bool leavesForInput(std::size_t column) const;
};

/// The table with the format's names for its columns, where its file cannot give them all: a file
/// with no header, or JSON in which no row has some key.
std::shared_ptr<const Table> namedFor(const TableFormat& format,
                                      const std::shared_ptr<const Table>& table,
                                      const DataOptions& options, bool needsTargets);

}  // namespace abele::data
