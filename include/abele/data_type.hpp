#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace abele {

/// The type of a tensor's elements, named and numbered as in ONNX.
enum class DataType {
  UNDEFINED = 0,
  FLOAT = 1,
  UINT8 = 2,
  INT8 = 3,
  UINT16 = 4,
  INT16 = 5,
  INT32 = 6,
  INT64 = 7,
  BOOL = 9,
  FLOAT16 = 10,
  DOUBLE = 11,
  UINT32 = 12,
  UINT64 = 13,
  BFLOAT16 = 16,
};

/// Bytes per element.
std::size_t sizeOf(DataType type);
bool isFloat(DataType type);
/// False for BOOL.
bool isInteger(DataType type);
/// True for floats and for signed integers.
bool isSigned(DataType type);

/// The enumerator's name, such as "FLOAT16".
std::string_view toString(DataType type);
/// The inverse of toString. Throws for any other name.
DataType parseDataType(std::string_view name);
/// The type that ONNX gives this number. Throws if Abele does not have it.
DataType dataTypeFromOnnx(std::int64_t number);
std::ostream& operator<<(std::ostream& stream, DataType type);

/// An IEEE binary16 number. Conversion rounds to nearest even, and overflows to infinity.
struct Half {
  Half() = default;
  explicit Half(double value);
  explicit operator float() const;

  std::uint16_t bits = 0;
};

/// The upper half of a float. Conversion rounds to nearest even.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(double value);
  explicit operator float() const;

  std::uint16_t bits = 0;
};

template <class T>
constexpr DataType dataTypeOf() {
  if constexpr (std::is_same_v<T, bool>) {
    return DataType::BOOL;
  } else if constexpr (std::is_same_v<T, Half>) {
    return DataType::FLOAT16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return DataType::BFLOAT16;
  } else if constexpr (std::is_same_v<T, float>) {
    return DataType::FLOAT;
  } else if constexpr (std::is_same_v<T, double>) {
    return DataType::DOUBLE;
  } else {
    static_assert(std::is_integral_v<T>, "this is not a type of tensor element");
    constexpr bool sign = std::is_signed_v<T>;
    switch (sizeof(T)) {
      case 1: return sign ? DataType::INT8 : DataType::UINT8;
      case 2: return sign ? DataType::INT16 : DataType::UINT16;
      case 4: return sign ? DataType::INT32 : DataType::UINT32;
      default: return sign ? DataType::INT64 : DataType::UINT64;
    }
  }
}

}  // namespace abele
