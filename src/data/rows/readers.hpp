// A reader for each format of table.

#pragma once

#include <string>

#include "abele/dataset.hpp"
#include "data/rows/rows.hpp"
#include "data/rows/text_file.hpp"

namespace abele::data {

/// Chooses the reader by what the file holds. Errors name the file.
Rows readRows(const std::string& path, const DataOptions& options);
bool isParquet(const std::string& path);

/// CSV and its kin.
Rows readDelimited(Text text, const std::string& path, const DataOptions& options);
/// An object for each row: one after another, or in an array.
Rows readJson(const Spool& text, const std::string& path);
/// Reads the stream to its end, and releases it.
Rows readArrow(ArrowArrayStream& stream);
Rows readParquet(const std::string& path);

/// Throws for an option that only delimited text takes.
void requireNoDialect(const DataOptions& options, const std::string& path, bool isText);

}  // namespace abele::data
