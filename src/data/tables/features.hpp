// From a table's cells to a model's input.

#pragma once

#include <memory>

#include "data/preprocessing.hpp"
#include "data/source.hpp"
#include "data/tables/table.hpp"

namespace abele::data {

/// The features of a table are held in memory if they take no more bytes than this.
std::size_t mostHeldFeatures(const Table& table);

/// Gives each quantity the mean and the deviation of these rows, and settles the order in dates.
/// With `rawNumbers`, a number's mean serves only to fill its gaps.
void measure(TableFormat& format, const Table& table, Indices rows, bool rawNumbers);

/// FLOAT [all rows, width], of which only `rows` may be used. All their cells are checked first.
Source featuresOf(const std::shared_ptr<const Table>& table, const TableFormat& format,
                  Indices rows);

}  // namespace abele::data
