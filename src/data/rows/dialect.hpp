#pragma once

#include "data/rows/rows.hpp"

namespace abele::data {

/// The dialect that cuts the first lines most evenly: with tabs, semicolons, commas, bars or
/// spaces.
Dialect findDialect(const Spool& text, bool escapesQuotes, bool isCalledCsv);

}  // namespace abele::data
