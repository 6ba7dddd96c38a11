#include "abele/array.hpp"

#include <cstdlib>
#include <limits>
#include <new>

#include "core/element_types.hpp"
#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/pages.hpp"

namespace abele {
namespace {

constexpr std::size_t alignment = 64;

std::shared_ptr<void> allocateZeros(std::size_t bytes) {
  if (bytes >= hugePageBytes) return mapZeros(bytes);
  std::size_t space = bytes + alignment;
  std::shared_ptr<void> block(std::calloc(space, 1), std::free);
  if (!block) throw std::bad_alloc();
  void* start = block.get();
  return {block, std::align(alignment, bytes, start, space)};
}

}  // namespace

std::int64_t elementCount(const Shape& shape) {
  // Leaves room for strides and byte counts, which must not overflow even where a dimension is 0.
  constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max() / 16;
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t dimension : shape) {
    require(dimension >= 0, "shape {} has a negative dimension", shape);
    empty = empty || dimension == 0;
    const bool overflows =
        __builtin_mul_overflow(count, std::max<std::int64_t>(dimension, 1), &count);
    require(!overflows && count <= largest, "shape {} has too many elements", shape);
  }
  return empty ? 0 : count;
}

Array::Array(DataType type, Shape shape) : Array(type, std::move(shape), nullptr) {
  if (byteSize() >= hugePageBytes) {
    requireMemory(static_cast<double>(byteSize()), fmt::format("{} of shape {}", type_, shape_));
  }
  memory_ = allocateZeros(byteSize());
}

Array::Array(DataType type, Shape shape, std::shared_ptr<void> memory)
    : type_(type),
      shape_(std::move(shape)),
      size_(elementCount(shape_)),
      memory_(std::move(memory)) {}

Array Array::copyOf(DataType type, Shape shape, const void* elements) {
  Array array(type, std::move(shape));
  std::copy_n(static_cast<const std::byte*>(elements), array.byteSize(), array.bytes());
  return array;
}

Array Array::reshaped(Shape shape) const {
  require(elementCount(shape) == size_, "{} elements cannot have the shape {}", size_, shape);
  return {type_, std::move(shape), memory_};
}

Array Array::rows(std::int64_t begin, std::int64_t end) const {
  require(!shape_.empty() && 0 <= begin && begin <= end && end <= shape_[0],
          "an array of shape {} has no rows [{}, {})", shape_, begin, end);
  Shape shape = shape_;
  shape[0] = begin;
  std::byte* first = bytes() + elementCount(shape) * sizeOf(type_);
  shape[0] = end - begin;
  return {type_, std::move(shape), std::shared_ptr<void>(memory_, first)};
}

Array Array::as(DataType type) const {
  if (type == type_) return *this;
  Array converted(type, shape_);
  withElementType(type_, [&]<class From>() {
    withElementType(type, [&]<class To>() {
      std::transform(data<From>(), data<From>() + size_, converted.data<To>(), convert<To, From>);
    });
  });
  return converted;
}

void Array::requireType(DataType type) const {
  require(type == type_, "an array of {} was accessed as {}", type_, type);
}

}  // namespace abele
