#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <numeric>
#include <poplar/ArrayRef.hpp>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace poplibs_support {

using MultiArrayShape = std::vector<std::size_t>;
using MultiArrayShapeRange = poplar::ArrayRef<std::size_t>;

/// A row-major array whose rank is chosen at run time. It starts as zeros.
template <class T>
class MultiArray {
 public:
  /// The part of an array that some leading indices select. With all of them, it is one element.
  template <class Element>
  class Slice {
   public:
    Slice(Element* data, MultiArrayShapeRange shape) : data_(data), shape_(shape) {}
    Slice(const Slice&) = default;

    Slice operator[](std::size_t index) const {
      if (shape_.empty() || index >= shape_[0]) {
        throw std::out_of_range("MultiArray: index " + std::to_string(index) + " is out of range");
      }
      const MultiArrayShapeRange inner(shape_.data() + 1, shape_.size() - 1);
      return {data_ + index * sizeOf(inner), inner};
    }
    Slice operator[](MultiArrayShapeRange indices) const {
      if (indices.empty()) return *this;
      return (*this)[indices[0]][MultiArrayShapeRange(indices.data() + 1, indices.size() - 1)];
    }

    operator Element&() const {
      if (!shape_.empty()) throw std::out_of_range("MultiArray: an element needs more indices");
      return *data_;
    }
    Slice& operator=(const T& value) {
      static_cast<Element&>(*this) = value;
      return *this;
    }
    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it assigns an element's value.
    Slice& operator=(const Slice& other) {
      *this = static_cast<Element&>(other);
      return *this;
    }
    Slice& operator+=(const T& value) { return *this = static_cast<Element&>(*this) + value; }

   private:
    Element* data_;
    MultiArrayShapeRange shape_;
  };

  explicit MultiArray(MultiArrayShape shape) : shape_(std::move(shape)), values_(sizeOf(shape_)) {}
  MultiArray(std::initializer_list<std::size_t> shape) : MultiArray(MultiArrayShape(shape)) {}

  T* data() { return values_.data(); }
  const T* data() const { return values_.data(); }
  const MultiArrayShape& shape() const { return shape_; }
  std::size_t numElements() const { return values_.size(); }
  std::size_t numDimensions() const { return shape_.size(); }

  /// Takes one index or a range of them, and throws std::out_of_range for a bad one.
  template <class Index>
  Slice<T> operator[](const Index& index) {
    return Slice<T>(data(), shape_)[index];
  }
  template <class Index>
  Slice<const T> operator[](const Index& index) const {
    return Slice<const T>(data(), shape_)[index];
  }

 private:
  static std::size_t sizeOf(MultiArrayShapeRange shape) {
    return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies<>());
  }

  MultiArrayShape shape_;
  std::vector<T> values_;
};

/// Calls `visit` with each index of the shape, in row-major order.
void forEachIndex(MultiArrayShapeRange shape,
                  const std::function<void(MultiArrayShapeRange)>& visit);

}  // namespace poplibs_support
