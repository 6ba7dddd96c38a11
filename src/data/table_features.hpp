// From a table's cells to a model's input and labels.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/preprocessing.hpp"
#include "data/source.hpp"
#include "data/table.hpp"

namespace abele::data {

/// The features of a table are held in memory if they take no more bytes than this.
inline constexpr std::size_t mostHeldFeatures = std::size_t{16} << 20;

/// Decides what each column is. Means and deviations are those of `rows`. Categories are those of
/// all rows, so that any part of the table has the same width.
TableFormat chooseFormat(const Table& table, const DataOptions& options, Indices rows);
/// A model's format, with the options' targets. Throws if the options contradict it.
TableFormat amendFormat(TableFormat format, const Table& table, const DataOptions& options);

/// FLOAT [rows, width]. Every cell is checked first.
Source featuresOf(const std::shared_ptr<const Table>& table, const TableFormat& format);

/// DOUBLE [rows, targets].
Array targetValues(const Table& table, const std::vector<std::string>& targets);

struct NamedLabels {
  /// INT64, counting into the names.
  Array labels;
  std::vector<std::string> names;
};

NamedLabels targetClasses(const Table& table, const std::string& target);

}  // namespace abele::data
