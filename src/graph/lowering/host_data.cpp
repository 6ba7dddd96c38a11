#include "graph/lowering/host_data.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"

namespace abele {
namespace {

template <class From, class To>
void convertIntegers(const popart::TensorId& id, std::int64_t count, const void* source,
                     void* destination) {
  for (std::int64_t i = 0; i < count; ++i) {
    const From value = static_cast<const From*>(source)[i];
    require<popart::runtime_error>(std::in_range<To>(value),
                                   "'{}' holds {}, which its 32-bit buffer cannot", id, value);
    static_cast<To*>(destination)[i] = static_cast<To>(value);
  }
}

}  // namespace

void requireHostType(const popart::TensorId& id, DataType tensor, DataType buffer) {
  const bool narrowed = (tensor == DataType::INT64 && buffer == DataType::INT32) ||
                        (tensor == DataType::UINT64 && buffer == DataType::UINT32);
  require<popart::runtime_error>(tensor == buffer || narrowed, "'{}' is {}, but its buffer is {}",
                                 id, tensor, buffer);
}

void copyElements(const popart::TensorId& id, std::int64_t count, const void* source,
                  DataType sourceType, void* destination, DataType destinationType) {
  if (sourceType == destinationType) {
    std::copy_n(static_cast<const std::byte*>(source), count * sizeOf(sourceType),
                static_cast<std::byte*>(destination));
  } else if (sourceType == DataType::INT32) {
    convertIntegers<std::int32_t, std::int64_t>(id, count, source, destination);
  } else if (sourceType == DataType::INT64) {
    convertIntegers<std::int64_t, std::int32_t>(id, count, source, destination);
  } else if (sourceType == DataType::UINT32) {
    convertIntegers<std::uint32_t, std::uint64_t>(id, count, source, destination);
  } else {
    convertIntegers<std::uint64_t, std::uint32_t>(id, count, source, destination);
  }
}

}  // namespace abele
