#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <utility>

#include "abele/data_type.hpp"
#include "popart/error.hpp"
#include "popart/names.hpp"

namespace popart {

using DataType = abele::DataType;
using float16_t = abele::Half;

template <class T>
constexpr DataType getDataType() {
  return abele::dataTypeOf<T>();
}

/// A tensor's element type and shape.
class TensorInfo {
 public:
  TensorInfo() = default;
  TensorInfo(DataType type, Shape shape) : type_(type), shape_(std::move(shape)) {}
  /// The type by name, such as "FLOAT16".
  TensorInfo(const std::string& type, Shape shape)
      : TensorInfo(abele::parseDataType(type), std::move(shape)) {}

  void set(DataType type, Shape shape) { *this = {type, std::move(shape)}; }
  bool isSet() const { return type_ != DataType::UNDEFINED; }

  DataType dataType() const { return type_; }
  std::string data_type() const { return std::string(toString(type_)); }
  /// NumPy's name for the type, such as "float32".
  std::string data_type_lcase() const;
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  std::int64_t dim(int axis) const;
  std::int64_t nelms() const { return abele::elementCount(shape_); }
  std::int64_t nbytes() const { return nelms() * static_cast<std::int64_t>(sizeOf(type_)); }

  bool operator==(const TensorInfo& other) const {
    return type_ == other.type_ && shape_ == other.shape_;
  }
  bool operator!=(const TensorInfo& other) const { return !(*this == other); }

 private:
  DataType type_ = DataType::UNDEFINED;
  Shape shape_;
};

/// Such as "FLOAT [2, 3]".
std::string toString(const TensorInfo& info);
std::ostream& operator<<(std::ostream& stream, const TensorInfo& info);

}  // namespace popart
