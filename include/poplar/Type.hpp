#pragma once

#include <cstddef>
#include <iosfwd>
#include <string_view>
#include <type_traits>

#include "abele/data_type.hpp"
#include "poplar/StringRef.hpp"

namespace poplar {

/// The type of a tensor's elements.
class Type {
 public:
  constexpr Type() = default;
  constexpr Type(abele::DataType dataType, std::string_view name)
      : dataType_(dataType), name_(name) {}

  /// The name in C++, such as "unsigned int".
  constexpr StringRef toString() const { return name_; }
  bool isFloatingPoint() const { return abele::isFloat(dataType_); }
  /// How elements are stored. CHAR and SIGNED_CHAR are both INT8, and QUARTER is UNDEFINED.
  constexpr abele::DataType dataType() const { return dataType_; }

  friend constexpr bool operator==(const Type& a, const Type& b) { return a.name_ == b.name_; }
  friend constexpr bool operator!=(const Type& a, const Type& b) { return a.name_ != b.name_; }
  friend constexpr bool operator<(const Type& a, const Type& b) { return a.name_ < b.name_; }

 private:
  abele::DataType dataType_ = abele::DataType::UNDEFINED;
  std::string_view name_ = "undefined";
};

std::ostream& operator<<(std::ostream& stream, const Type& type);

inline constexpr Type BOOL{abele::DataType::BOOL, "bool"};
inline constexpr Type CHAR{abele::DataType::INT8, "char"};
inline constexpr Type SIGNED_CHAR{abele::DataType::INT8, "signed char"};
inline constexpr Type UNSIGNED_CHAR{abele::DataType::UINT8, "unsigned char"};
inline constexpr Type SHORT{abele::DataType::INT16, "short"};
inline constexpr Type UNSIGNED_SHORT{abele::DataType::UINT16, "unsigned short"};
inline constexpr Type INT{abele::DataType::INT32, "int"};
inline constexpr Type UNSIGNED_INT{abele::DataType::UINT32, "unsigned int"};
inline constexpr Type LONGLONG{abele::DataType::INT64, "long long"};
inline constexpr Type UNSIGNED_LONGLONG{abele::DataType::UINT64, "unsigned long long"};
inline constexpr Type HALF{abele::DataType::FLOAT16, "half"};
inline constexpr Type FLOAT{abele::DataType::FLOAT, "float"};
/// Programs may name it, but no tensor can have it.
inline constexpr Type QUARTER{abele::DataType::UNDEFINED, "quarter"};
/// Abele's additions.
inline constexpr Type DOUBLE{abele::DataType::DOUBLE, "double"};
inline constexpr Type BFLOAT16{abele::DataType::BFLOAT16, "bfloat16"};

}  // namespace poplar

namespace abele {

/// INT8 gives SIGNED_CHAR.
poplar::Type poplarType(DataType type);

}  // namespace abele

namespace poplar {

template <class T>
struct equivalent_device_type {
  Type value = std::is_same_v<std::remove_cv_t<T>, char>
                   ? CHAR
                   : abele::poplarType(abele::dataTypeOf<std::remove_cv_t<T>>());
};

}  // namespace poplar

template <>
struct std::hash<poplar::Type> {
  std::size_t operator()(const poplar::Type& type) const {
    return std::hash<std::string_view>()(type.toString());
  }
};
