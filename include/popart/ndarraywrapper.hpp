#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>

#include "popart/iarray.hpp"

namespace popart {

/// An IArray over elements that the caller owns.
template <class T>
class NDArrayWrapper : public IArray {
 public:
  NDArrayWrapper(T* elements, Shape shape)
      : elements_(elements), info_(getDataType<T>(), std::move(shape)) {}
  NDArrayWrapper(T* elements, std::initializer_list<std::int64_t> shape)
      : NDArrayWrapper(elements, Shape(shape)) {}
  /// The type may be another of T's size, such as FLOAT16 over 16-bit integers.
  NDArrayWrapper(T* elements, TensorInfo info) : elements_(elements), info_(std::move(info)) {
    if (sizeOf(info_.dataType()) != sizeof(T)) {
      throw error("NDArrayWrapper: the elements do not have the size of " + info_.data_type());
    }
  }

  void* data() override { return elements_; }
  DataType dataType() const override { return info_.dataType(); }
  Shape shape() const override { return info_.shape(); }

  T& operator[](std::int64_t position) const { return elements_[position]; }

 private:
  T* elements_;
  TensorInfo info_;
};

}  // namespace popart
