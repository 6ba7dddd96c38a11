// What libabele_parquet.so offers. It alone links Arrow, and is loaded when a file needs it.

#pragma once

#include <cstdint>

struct ArrowArrayStream;

namespace abele::data {

/// As a file's footer states them.
struct ParquetSizes {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  /// The unpacked bytes of its largest group of rows.
  std::int64_t largestGroup = 0;
};

/// Reads only the footer, and leaves the rest to the stream. Throws an Error with Arrow's message.
extern "C" void abeleOpenParquet(const char* path, ArrowArrayStream* stream, ParquetSizes* sizes);

}  // namespace abele::data
