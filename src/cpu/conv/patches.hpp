#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/shape.hpp"

namespace abele::cpu {

/// How a window moves along one axis of a field. At position p, tap t reads index
/// first + p * stride + t * dilation, and finds zero if that lies outside the field.
struct Sweep {
  std::int64_t field = 1;
  std::int64_t positions = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t first = 0;
};

/// The windows over a batch of channels-last images, as the rows of a matrix that is never built.
///
/// They come in chunks that suit the cache: a few whole images, or a band of one. Tap t of a
/// chunk's window w is at `windows()[w] + taps()[t]` from the address that `load` returns.
class Patches {
 public:
  struct Chunk {
    std::int64_t image;
    std::int64_t images;
    /// Positions along the first axis.
    std::int64_t row;
    std::int64_t rows;
    std::int64_t windows;
  };

  /// A chunk has about `windowsPerChunk` windows, or fewer if the threads then get equal shares.
  Patches(std::vector<Sweep> sweeps, std::int64_t batch, std::int64_t channels,
          std::int64_t windowsPerChunk, int threads);

  std::int64_t chunks() const;
  Chunk chunk(std::int64_t index) const;

  const Shape& windows() const { return windows_; }
  const Shape& taps() const { return taps_; }
  /// The offsets of a chunk's windows in a tensor with these strides for batch and positions.
  Shape windowsIn(const Shape& strides) const;

  /// The elements that `load` needs. None if no window leaves the field.
  std::int64_t bufferSize() const { return padded_ ? imagesPerChunk_ * strides_[0] : 0; }

  /// The offsets [begin, end) of the images that the chunk reads.
  std::pair<std::int64_t, std::int64_t> extent(const Chunk& chunk) const;

  /// Returns the chunk's part of `images`: in place, or copied into `buffer` between zeros.
  template <class T>
  const T* load(const T* images, const Chunk& chunk, T* buffer) const;

 private:
  template <class T>
  void pad(std::size_t axis, std::int64_t first, std::int64_t count, const T* from, T* to) const;

  std::vector<Sweep> sweeps_;
  std::int64_t batch_;
  std::int64_t imagesPerChunk_ = 1;
  std::int64_t rowsPerChunk_ = 1;
  std::int64_t windowsPerRow_ = 1;
  bool padded_ = false;
  /// Of batch and field: in the source, and in what `load` returns.
  Shape sourceStrides_, strides_;
  Shape windows_, taps_;
};

}  // namespace abele::cpu
