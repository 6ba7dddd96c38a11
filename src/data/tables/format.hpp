// Which of a table's columns a model takes, and as what.

#pragma once

#include <optional>

#include "data/preprocessing.hpp"
#include "data/tables/table.hpp"

namespace abele::data {

/// Decides what each column is. Categories and gaps are those of all `rows`, so that any part of
/// them has the same width. A model that was made for a `width` may go without the inputs that mark
/// gaps, or keep a column that would be left out. Means and deviations are left to `measure`.
TableFormat chooseFormat(const Table& table, const DataOptions& options, Indices rows,
                         std::optional<std::int64_t> width = std::nullopt);

/// A model's format, with the options' targets. Throws if the options contradict it.
TableFormat amendFormat(TableFormat format, const Table& table, const DataOptions& options);

}  // namespace abele::data
