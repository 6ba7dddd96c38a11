#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "abele/data_type.hpp"

namespace abele {

using Shape = std::vector<std::int64_t>;

/// The product of the dimensions. Throws if one is negative or the product overflows.
std::int64_t elementCount(const Shape& shape);

/// A dense, row-major tensor in host memory. Copies share their elements, as NumPy's views do.
class Array {
 public:
  /// No array at all: its type is UNDEFINED.
  Array() = default;
  /// Zeros, aligned for any vector instruction.
  Array(DataType type, Shape shape);
  /// Wraps memory without copying it. `memory` keeps it alive, or has a deleter that does nothing.
  Array(DataType type, Shape shape, std::shared_ptr<void> memory);

  static Array copyOf(DataType type, Shape shape, const void* elements);

  template <class T>
  static Array of(Shape shape, const std::vector<T>& values) {
    Array array(dataTypeOf<T>(), {static_cast<std::int64_t>(values.size())});
    std::copy(values.begin(), values.end(), array.data<T>());
    return array.reshaped(std::move(shape));
  }

  explicit operator bool() const { return type_ != DataType::UNDEFINED; }
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  std::int64_t size() const { return size_; }
  std::size_t byteSize() const { return static_cast<std::size_t>(size_) * sizeOf(type_); }
  std::byte* bytes() const { return static_cast<std::byte*>(memory_.get()); }

  /// Throws unless T is the element type.
  template <class T>
  T* data() const {
    requireType(dataTypeOf<T>());
    return static_cast<T*>(memory_.get());
  }

  /// The elements, converted to T.
  template <class T>
  std::vector<T> toVector() const {
    const Array converted = as(dataTypeOf<T>());
    return std::vector<T>(converted.data<T>(), converted.data<T>() + size_);
  }

  /// The same elements under another shape of the same size.
  Array reshaped(Shape shape) const;
  /// Entries [begin, end) of the first axis, shared with this array.
  Array rows(std::int64_t begin, std::int64_t end) const;
  /// This array if it has the type already, and a converted copy otherwise.
  Array as(DataType type) const;
  Array clone() const { return copyOf(type_, shape_, bytes()); }

 private:
  void requireType(DataType type) const;

  DataType type_ = DataType::UNDEFINED;
  Shape shape_;
  std::int64_t size_ = 0;
  std::shared_ptr<void> memory_;
};

}  // namespace abele
