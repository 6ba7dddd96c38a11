// NumPy's format for one array: a magic string, a Python dictionary, and the elements.

#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "abele/array.hpp"

namespace abele::train {

/// Fills as much of the buffer as there is data for, and returns how many bytes that was.
using ByteReader = std::function<std::size_t(std::span<char>)>;

/// Reads to the end of the data. Errors open with `place`.
Array readNpy(const ByteReader& read, const std::string& place);

/// All that comes before the elements.
std::string npyHeader(const Array& array);

}  // namespace abele::train
