// From the columns that a model predicts to its labels.

#pragma once

#include <string>
#include <vector>

#include "data/contents.hpp"
#include "data/tables/table.hpp"

namespace abele::data {

inline constexpr std::string_view targetReason = "which is the target";

/// Those in which no target is missing. A word such as NA is not missing if it is one of a model's
/// `classes`, or if the options call a column of texts categorical.
std::vector<std::int64_t> rowsWithTargets(const Table& table, const DataOptions& options,
                                          const std::vector<std::string>& targets,
                                          const std::vector<std::string>& classes = {});
/// Takes all but these sorted rows out of the selection, with a warning.
void selectRows(Dataset::Contents& contents, Indices withTargets);
/// A table without its rows that lack a target of its options. Any other data stays as it is.
Dataset withTargets(const Dataset& data);

/// DOUBLE [rows, targets], with 0 for what is missing.
Array targetValues(const Table& table, const std::vector<std::string>& targets);

struct NamedLabels {
  /// INT64, counting into the names.
  Array labels;
  std::vector<std::string> names;
};

/// Of `rows`. The table's other rows get the label -1. A class is spelt as in `known`, if it is
/// there.
NamedLabels targetClasses(const Table& table, const std::string& target, Indices rows,
                          const std::vector<std::string>& known = {});

}  // namespace abele::data
