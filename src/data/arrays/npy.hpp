// NumPy's format for one array: a magic string, a Python dictionary, and the elements.

#pragma once

#include <cstdint>
#include <string>

#include "abele/error.hpp"
#include "data/arrays/stored_array.hpp"
#include "data/contents.hpp"

namespace abele::data {

/// The array is sound, but of a type that no model takes.
class NotNumbers : public Error {
 public:
  using Error::Error;
};

struct NpyHeader {
  /// Strings are described as bytes, with one more axis.
  ArrayFormat format;
  /// Of strings, as iconv names it. Empty for numbers.
  std::string encoding;
  /// Where the elements start.
  std::uint64_t length;
};

/// Reads up to the elements of the array `name`, whose file has `size` bytes. Throws for strings,
/// unless this array may hold the names of classes.
NpyHeader readNpyHeader(const ByteReader& read, std::uint64_t size, const std::string& name);
void addNpyArray(const NpyHeader& header, const Source& elements, const std::string& name,
                 Dataset::Contents& contents);

/// All that comes before the elements.
std::string npyHeader(const Array& array);

}  // namespace abele::data
