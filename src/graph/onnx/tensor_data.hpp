// The encodings of a tensor's elements in an ONNX file.

#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

#include "abele/array.hpp"

namespace abele {

static_assert(std::endian::native == std::endian::little, "ONNX's bytes are read as they lie");

/// A TensorProto's data fields, of which at most one is in use.
struct TensorFields {
  std::string_view raw;
  std::span<const float> floats;
  std::span<const double> doubles;
  std::span<const std::int32_t> int32s;
  std::span<const std::int64_t> int64s;
  std::span<const std::uint64_t> uint64s;
};

/// Throws, before it allocates, unless the fields hold as many elements as the shape.
Array decodeTensor(DataType type, const Shape& shape, const TensorFields& fields);

/// A file's true is any byte but zero, and C++ allows only 1. Other types pass through.
Array withValidBools(Array array);

}  // namespace abele
