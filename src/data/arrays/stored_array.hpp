// What all formats of arrays share: elements that lie one after another, behind some header.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "data/file.hpp"
#include "data/source.hpp"

namespace abele::data {

/// An array of more bytes than this is not held in memory.
inline constexpr std::size_t largeArray = std::size_t{64} << 20;

/// Fills as much of the buffer as there is data for, and returns how many bytes that was.
using ByteReader = std::function<std::size_t(std::span<char>)>;

/// Fewer than `count` bytes where the data ends.
std::string readBytes(const ByteReader& read, std::size_t count);

struct ArrayFormat {
  DataType type;
  Shape shape;
  bool bigEndian = false;
  bool fortranOrder = false;

  /// Throws if the shape is impossible.
  std::uint64_t byteSize() const;
  /// Throws unless the elements take just this many bytes.
  void requireByteSize(std::uint64_t available) const;
  /// Whether it is read a batch at a time. In Fortran order a sample is spread over the whole file.
  bool staysOnDisk() const { return byteSize() > largeArray && !fortranOrder; }
};

/// Adds up what a file's arrays will take, so that it can be refused before any is read.
class ArrayCosts {
 public:
  void addStored(const ArrayFormat& format);
  void addStreamed(const ArrayFormat& format);
  /// Throws unless they fit in memory and in the folder for temporary files.
  void requireRoom() const;

 private:
  double memory_ = 0;
  double temporary_ = 0;
};

/// The array whose elements start at `offset`. A large one is left there.
Source storedArray(const ArrayFormat& format, const std::shared_ptr<const File>& file,
                   std::uint64_t offset);
/// The array whose elements are all the rest of a stream. A large one goes to a temporary file.
Source streamedArray(const ArrayFormat& format, const ByteReader& read);

}  // namespace abele::data
