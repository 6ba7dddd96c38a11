#include "data/arrays/stored_array.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/shape.hpp"
#include "graph/onnx/tensor_data.hpp"

namespace abele::data {
namespace {

/// They cost a file nothing, and listing them takes memory.
constexpr std::int64_t mostEmptyRows = 1 << 24;

std::span<char> bytesOf(const Array& array) {
  return {reinterpret_cast<char*>(array.bytes()), array.byteSize()};
}

/// Puts a block at a time in its places, so that the array is not held twice. Returns the bytes
/// read.
std::size_t readFortranOrder(const ByteReader& read, const Array& array) {
  const Shape& shape = array.shape();
  const Shape strides = rowMajorStrides(shape);
  const std::size_t width = sizeOf(array.type());
  Shape index(shape.size());
  std::size_t found = 0;
  for (std::int64_t to = 0; found < array.byteSize();) {
    const std::size_t wanted = std::min<std::size_t>(array.byteSize() - found, 1 << 20);
    const std::string block = readBytes(read, wanted);
    found += block.size();
    if (block.size() < wanted) break;
    for (std::size_t from = 0; from < block.size(); from += width) {
      std::copy_n(&block[from], width, &bytesOf(array)[to * width]);
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        to += strides[axis];
        if (++index[axis] < shape[axis]) break;
        to -= std::exchange(index[axis], 0) * strides[axis];
      }
    }
  }
  return found;
}

/// Turns elements as the file has them into elements as we have them.
Array decoded(const Array& array, const ArrayFormat& format) {
  const std::span<char> bytes = bytesOf(array);
  if (const std::size_t width = sizeOf(format.type); format.bigEndian && width > 1) {
    for (std::size_t at = 0; at < bytes.size(); at += width) {
      std::ranges::reverse(bytes.subspan(at, width));
    }
  }
  return withValidBools(array);
}

}  // namespace

std::string readBytes(const ByteReader& read, std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(read(bytes));
  return bytes;
}

std::uint64_t ArrayFormat::byteSize() const {
  require(std::ssize(shape) <= mostAxes, "it has {} axes, and the limit is {}", shape.size(),
          mostAxes);
  const std::int64_t count = elementCount(shape);
  require(count > 0 || shape.front() <= mostEmptyRows,
          "its shape {} has no elements, and more than {} rows", shape, mostEmptyRows);
  return count * sizeOf(type);
}

void ArrayFormat::requireByteSize(std::uint64_t available) const {
  require(available >= byteSize(), "it is cut short: its shape {} takes {} bytes, and there are {}",
          shape, byteSize(), available);
  require(available == byteSize(), "it has more data than its shape {} holds", shape);
}

void ArrayCosts::addStored(const ArrayFormat& format) {
  if (!format.staysOnDisk()) memory_ += static_cast<double>(format.byteSize());
}

void ArrayCosts::addStreamed(const ArrayFormat& format) {
  (format.staysOnDisk() ? temporary_ : memory_) += static_cast<double>(format.byteSize());
}

void ArrayCosts::requireRoom() const {
  requireMemory(memory_, "holding its arrays");
  requireTemporarySpace(temporary_);
}

Source storedArray(const ArrayFormat& format, const std::shared_ptr<const File>& file,
                   std::uint64_t offset) {
  if (!format.staysOnDisk()) {
    const std::uint64_t end = offset + format.byteSize();
    return streamedArray(format, [&](std::span<char> buffer) {
      const std::size_t count = std::min<std::uint64_t>(buffer.size(), end - offset);
      file->read(std::exchange(offset, offset + count), buffer.first(count));
      return count;
    });
  }
  const auto reader = [format, file, offset](Indices rows, std::optional<Draw>) {
    ArrayFormat part = format;
    part.shape.front() = std::ssize(rows);
    const Array array(part.type, part.shape);
    const std::size_t width = format.byteSize() / format.shape.front();
    for (std::size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
      ++end;
      while (end < rows.size() && rows[end] == rows[end - 1] + 1) ++end;
      file->read(offset + rows[begin] * width,
                 bytesOf(array).subspan(begin * width, (end - begin) * width));
    }
    return decoded(array, part);
  };
  return Source::stored(format.type, format.shape, reader);
}

Source streamedArray(const ArrayFormat& format, const ByteReader& read) {
  if (!format.staysOnDisk()) {
    const Array array(format.type, format.shape);
    const std::size_t found =
        format.fortranOrder ? readFortranOrder(read, array) : read(bytesOf(array));
    format.requireByteSize(found + readBytes(read, 1).size());
    return Source(decoded(array, format));
  }
  const std::shared_ptr<File> file = File::temporary(format.byteSize());
  while (file->size() <= format.byteSize()) {
    const std::string block = readBytes(read, 1 << 20);
    if (block.empty()) break;
    file->append(block);
  }
  format.requireByteSize(file->size());
  return storedArray(format, file, 0);
}

}  // namespace abele::data
