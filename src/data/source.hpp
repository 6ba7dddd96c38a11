#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "abele/array.hpp"

namespace abele::data {

/// With a sample's index, all that its augmentation depends on.
struct Draw {
  std::uint64_t seed;
  std::uint64_t epoch;
};

using Indices = std::span<const std::int64_t>;

/// An array that is in memory, or whose rows are read on demand. Any thread may read it.
class Source {
 public:
  /// Returns the listed rows, in any shape. With no draw, nothing is augmented.
  using Reader = std::function<Array(Indices rows, std::optional<Draw> draw)>;

  Source() = default;
  explicit Source(Array array);
  /// `memory` is what the reader holds, or needs while it reads.
  Source(DataType type, Shape shape, Reader reader, std::size_t memory = 0);
  /// One whose reader only fetches elements that a file holds.
  static Source stored(DataType type, Shape shape, Reader reader);

  explicit operator bool() const { return type_ != DataType::UNDEFINED; }
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  /// A scalar has none.
  std::int64_t rowCount() const { return shape_.empty() ? 0 : shape_.front(); }
  std::size_t memoryHeld() const { return memory_; }
  /// Whether its elements are in memory or in a file, and are not computed as they are read.
  bool isStored() const { return isStored_; }

  /// The rows of these samples, of which each has `rowsPerSample`.
  Array read(Indices samples, std::int64_t rowsPerSample = 1,
             std::optional<Draw> draw = std::nullopt) const;
  /// Shares the elements of an array that is in memory.
  Array whole() const;
  /// A source of only these samples, of which there is at least one.
  Source select(std::vector<std::int64_t> samples, std::int64_t rowsPerSample) const;

  /// As the function of that name, without holding much of the array at once.
  void requireConvertible(DataType type, std::string_view place) const;

 private:
  DataType type_ = DataType::UNDEFINED;
  Shape shape_;
  Reader reader_;
  std::size_t memory_ = 0;
  Array held_;
  bool isStored_ = false;
};

}  // namespace abele::data
