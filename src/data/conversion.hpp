#pragma once

#include <string_view>

#include "abele/array.hpp"

namespace abele::data {

/// Whether `to` holds every value of `from`.
bool alwaysConvertible(DataType from, DataType to);

/// Throws if converting to `type` would change a value. A float may round to a narrower float, but
/// not overflow. Errors call the array by `place`, and count its elements from `first`.
void requireConvertible(const Array& array, DataType type, std::string_view place,
                        std::int64_t first = 0);

}  // namespace abele::data
