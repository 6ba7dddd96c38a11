#pragma once

#include <string_view>

#include "abele/array.hpp"

namespace abele::train {

/// Throws if converting to `type` would change a value. A float may round to a narrower float, but
/// not overflow. Errors call the array by `place`.
void requireConvertible(const Array& array, DataType type, std::string_view place);

}  // namespace abele::train
