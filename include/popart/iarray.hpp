#pragma once

#include <cstddef>
#include <utility>

#include "abele/array.hpp"
#include "popart/tensorinfo.hpp"

namespace popart {

/// Dense, row-major elements on the host.
class IArray {
 public:
  virtual ~IArray() = default;

  virtual void* data() = 0;
  virtual DataType dataType() const = 0;
  virtual Shape shape() const = 0;

  std::size_t rank() const { return shape().size(); }
  std::int64_t dim(std::size_t axis) const { return shape().at(axis); }
  std::size_t nelms() const { return static_cast<std::size_t>(abele::elementCount(shape())); }
};

/// An abele::Array as an IArray. It shares the elements.
class ArrayWrapper : public IArray {
 public:
  explicit ArrayWrapper(abele::Array array) : array_(std::move(array)) {}

  void* data() override { return array_.bytes(); }
  DataType dataType() const override { return array_.type(); }
  Shape shape() const override { return array_.shape(); }

 private:
  abele::Array array_;
};

}  // namespace popart
