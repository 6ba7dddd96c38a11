#include "graph/onnx/tensor_data.hpp"

#include <algorithm>

#include "core/element_types.hpp"
#include "core/shape.hpp"

namespace abele {
namespace {

/// The field that ONNX gives to elements of type T.
template <class T>
auto fieldFor(const TensorFields& fields) {
  if constexpr (std::is_same_v<T, float>) {
    return fields.floats;
  } else if constexpr (std::is_same_v<T, double>) {
    return fields.doubles;
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return fields.int64s;
  } else if constexpr (std::is_same_v<T, std::uint32_t> || std::is_same_v<T, std::uint64_t>) {
    return fields.uint64s;
  } else {
    return fields.int32s;
  }
}

template <class T, class Entry>
bool fits(Entry entry) {
  return static_cast<Entry>(static_cast<T>(entry)) == entry;
}

/// ONNX has one element in each entry. Graphcore's builder instead copies the elements' bytes to
/// the front of the field, which shows in the count of entries or in one that no T could give.
template <class T, class Entry>
bool isPacked(std::span<const Entry> entries, std::int64_t count) {
  if constexpr (std::is_same_v<T, Half>) {
    return std::ssize(entries) == ceilDiv(count, 2);
  } else if constexpr (std::is_integral_v<T> && sizeof(T) < sizeof(Entry)) {
    const auto isZero = [](std::byte byte) { return byte == std::byte{0}; };
    return std::ssize(entries) == count && !std::ranges::all_of(entries, fits<T, Entry>) &&
           std::ranges::all_of(std::as_bytes(entries).subspan(count * sizeof(T)), isZero);
  } else {
    return false;
  }
}

template <class T, class Entry>
T elementOf(Entry entry) {
  if constexpr (isSmallFloat<T>) {
    return std::bit_cast<T>(static_cast<std::uint16_t>(entry));
  } else {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      require(fits<T>(entry), "it holds {}, which is not a value of {}", entry, dataTypeOf<T>());
    }
    return static_cast<T>(entry);
  }
}

template <class T, class Entry>
Array decodeEntries(const Shape& shape, std::span<const Entry> entries) {
  const std::int64_t count = elementCount(shape);
  if (isPacked<T>(entries, count)) {
    return withValidBools(Array::copyOf(dataTypeOf<T>(), shape, entries.data()));
  }
  require(std::ssize(entries) == count, "shape {} has {} elements, but there are {} {} values",
          shape, count, entries.size(), dataTypeOf<T>());
  Array array(dataTypeOf<T>(), shape);
  std::ranges::transform(entries, array.data<T>(), elementOf<T, Entry>);
  return array;
}

}  // namespace

Array decodeTensor(DataType type, const Shape& shape, const TensorFields& fields) {
  if (fields.raw.empty()) {
    return withElementType(type,
                           [&]<class T>() { return decodeEntries<T>(shape, fieldFor<T>(fields)); });
  }
  const std::size_t size = elementCount(shape) * sizeOf(type);
  require(fields.raw.size() == size, "{} of shape {} takes {} bytes, but there are {}", type, shape,
          size, fields.raw.size());
  return withValidBools(Array::copyOf(type, shape, fields.raw.data()));
}

Array withValidBools(Array array) {
  if (array.type() == DataType::BOOL) {
    for (std::byte& byte : std::span(array.bytes(), array.byteSize())) {
      byte = std::min(byte, std::byte{1});
    }
  }
  return array;
}

}  // namespace abele
