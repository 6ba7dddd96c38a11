#pragma once

#include <boost/optional.hpp>
#include <cstddef>
#include <memory>
#include <poplar/Engine.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace poplar_test {

struct HostMemory {
  char* data = nullptr;
  std::size_t size = 0;
};

/// Streams by name.
using StreamMap = std::vector<std::pair<std::string, HostMemory>>;

/// Zeroed memory for each replica's copy of the tensor. `upload` gets a Copy from it and `download`
/// a Copy to it, and their streams are added to `streams`.
std::unique_ptr<char[]> allocateHostMemoryForTensor(
    const poplar::Tensor& tensor, const std::string& name, poplar::Graph& graph,
    const boost::optional<poplar::program::Sequence&>& upload,
    const boost::optional<poplar::program::Sequence&>& download, StreamMap& streams);

void attachStreams(poplar::Engine& engine, const StreamMap& streams);

namespace detail {

void convert(abele::DataType from, const void* source, abele::DataType to, void* destination,
             std::size_t count);

template <class Array>
auto sizeOf(const Array& array, int /*preferred*/) -> decltype(array.num_elements()) {
  return array.num_elements();
}
template <class Array>
auto sizeOf(const Array& array, int /*preferred*/) -> decltype(array.numElements()) {
  return array.numElements();
}
template <class Array>
std::size_t sizeOf(const Array& array, long /*otherwise*/) {
  return array.size();
}

}  // namespace detail

/// Convert between the host's numbers and elements of a device type.
template <class T>
void copy(const poplar::Target& /*target*/, const T* source, std::size_t count,
          const poplar::Type& type, void* destination) {
  detail::convert(abele::dataTypeOf<T>(), source, type.dataType(), destination, count);
}
template <class T>
void copy(const poplar::Target& /*target*/, const poplar::Type& type, const void* source,
          T* destination, std::size_t count) {
  detail::convert(type.dataType(), source, abele::dataTypeOf<T>(), destination, count);
}

/// The same for all of a vector, a boost::multi_array or a MultiArray.
template <class Array>
void copy(const poplar::Target& target, const Array& source, const poplar::Type& type,
          void* destination) {
  copy(target, source.data(), detail::sizeOf(source, 0), type, destination);
}
template <class Array>
void copy(const poplar::Target& target, const poplar::Type& type, const void* source,
          Array& destination) {
  copy(target, type, source, destination.data(), detail::sizeOf(destination, 0));
}

}  // namespace poplar_test
