#include "cpu/conv/patches.hpp"

#include <algorithm>
#include <utility>

#include "cpu/matmul/multiplier.hpp"
#include "cpu/routine.hpp"

namespace abele::cpu {
namespace {

/// How many indices this many positions span.
std::int64_t reach(const Sweep& sweep, std::int64_t positions) {
  return (positions - 1) * sweep.stride + (sweep.taps - 1) * sweep.dilation + 1;
}

}  // namespace

Patches::Patches(std::vector<Sweep> sweeps, std::int64_t batch, std::int64_t channels,
                 std::int64_t windowsPerChunk, int threads)
    : sweeps_(std::move(sweeps)), batch_(batch) {
  const std::int64_t rows = sweeps_[0].positions;
  for (std::size_t axis = 1; axis < sweeps_.size(); ++axis) {
    windowsPerRow_ *= sweeps_[axis].positions;
  }
  const std::int64_t wantedRows =
      evenPart(ceilDiv(batch * rows, threads), ceilDiv(windowsPerChunk, windowsPerRow_));
  rowsPerChunk_ = evenPart(rows, wantedRows);
  imagesPerChunk_ = std::max<std::int64_t>(wantedRows / rows, 1);

  Shape source{batch};
  Shape loaded{imagesPerChunk_};
  for (const Sweep& sweep : sweeps_) {
    source.push_back(sweep.field);
    loaded.push_back(reach(sweep, loaded.size() == 1 ? rowsPerChunk_ : sweep.positions));
    const bool inside =
        sweep.first >= 0 && sweep.first + reach(sweep, sweep.positions) <= sweep.field;
    padded_ = padded_ || !inside;
  }
  sourceStrides_ = rowMajorStrides(concatenated(source, {channels}));
  strides_ = padded_ ? rowMajorStrides(concatenated(loaded, {channels})) : sourceStrides_;

  Shape windowSteps{strides_[0]};
  Shape kernel;
  Shape tapSteps;
  for (std::size_t axis = 0; axis < sweeps_.size(); ++axis) {
    windowSteps.push_back(sweeps_[axis].stride * strides_[axis + 1]);
    kernel.push_back(sweeps_[axis].taps);
    tapSteps.push_back(sweeps_[axis].dilation * strides_[axis + 1]);
  }
  windows_ = windowsIn(windowSteps);
  taps_ = offsetsOf(kernel, tapSteps);
}

std::int64_t Patches::chunks() const {
  return ceilDiv(batch_, imagesPerChunk_) * ceilDiv(sweeps_[0].positions, rowsPerChunk_);
}

Patches::Chunk Patches::chunk(std::int64_t index) const {
  const std::int64_t bands = ceilDiv(sweeps_[0].positions, rowsPerChunk_);
  const std::int64_t image = index / bands * imagesPerChunk_;
  const std::int64_t images = std::min(imagesPerChunk_, batch_ - image);
  const std::int64_t row = index % bands * rowsPerChunk_;
  const std::int64_t rows = std::min(rowsPerChunk_, sweeps_[0].positions - row);
  return {image, images, row, rows, images * rows * windowsPerRow_};
}

Shape Patches::windowsIn(const Shape& strides) const {
  Shape shape{imagesPerChunk_};
  for (const Sweep& sweep : sweeps_) shape.push_back(sweep.positions);
  shape[1] = rowsPerChunk_;
  return offsetsOf(shape, strides);
}

std::pair<std::int64_t, std::int64_t> Patches::extent(const Chunk& chunk) const {
  const Sweep& sweep = sweeps_[0];
  const auto offset = [&](std::int64_t image, std::int64_t row) {
    return image * sourceStrides_[0] +
           std::clamp<std::int64_t>(row, 0, sweep.field) * sourceStrides_[1];
  };
  const std::int64_t top = sweep.first + chunk.row * sweep.stride;
  return {offset(chunk.image, top),
          offset(chunk.image + chunk.images - 1, top + reach(sweep, chunk.rows))};
}

template <class T>
const T* Patches::load(const T* images, const Chunk& chunk, T* buffer) const {
  const T* image = images + chunk.image * sourceStrides_[0];
  const std::int64_t top = sweeps_[0].first + chunk.row * sweeps_[0].stride;
  if (!padded_) {
    image += top * sourceStrides_[1];
    for (std::size_t axis = 1; axis < sweeps_.size(); ++axis) {
      image += sweeps_[axis].first * sourceStrides_[axis + 1];
    }
    return image;
  }
  for (std::int64_t i = 0; i < chunk.images; ++i, image += sourceStrides_[0]) {
    pad(0, top, reach(sweeps_[0], chunk.rows), image, buffer + i * strides_[0]);
  }
  return buffer;
}

template <class T>
void Patches::pad(std::size_t axis, std::int64_t first, std::int64_t count, const T* from,
                  T* to) const {
  const std::int64_t begin = std::clamp<std::int64_t>(-first, 0, count);
  const std::int64_t end = std::clamp(sweeps_[axis].field - first, begin, count);
  const std::int64_t step = strides_[axis + 1];
  std::fill(to, to + begin * step, T{});
  if (axis + 1 < sweeps_.size()) {
    const Sweep& inner = sweeps_[axis + 1];
    for (std::int64_t i = begin; i < end; ++i) {
      pad(axis + 1, inner.first, reach(inner, inner.positions),
          from + (first + i) * sourceStrides_[axis + 1], to + i * step);
    }
  } else if (begin < end) {
    std::copy_n(from + (first + begin) * step, (end - begin) * step, to + begin * step);
  }
  std::fill(to + end * step, to + count * step, T{});
}

template const float* Patches::load(const float*, const Chunk&, float*) const;
template const double* Patches::load(const double*, const Chunk&, double*) const;

}  // namespace abele::cpu
