#include "train/steps/output_layout.hpp"

#include <algorithm>

#include "data/samples.hpp"
#include "poplar/internals.hpp"

namespace abele::train {
namespace {

Shape withAxisFirst(const Shape& shape, std::int64_t axis) {
  return axis == 0 ? shape : pick(shape, movingAxis(std::ssize(shape), axis, 0));
}

}  // namespace

Shape OutputLayout::shapeFor(std::int64_t samples) const {
  return data::batchShape(single.shape, samples, axis);
}

void OutputLayout::place(const Array& batch, std::int64_t count, const Array& all,
                         std::int64_t first) const {
  const std::int64_t width = elementCount(single.shape) / runs * sizeOf(single.type);
  for (std::int64_t run = 0; run < runs; ++run) {
    std::copy_n(batch.bytes() + run * (batch.byteSize() / runs), count * width,
                all.bytes() + run * (all.byteSize() / runs) + first * width);
  }
}

Array OutputLayout::sampleAt(const Array& batch, std::int64_t place) const {
  const Array sample(single.type, single.shape);
  const std::size_t width = sample.byteSize() / runs;
  for (std::int64_t run = 0; run < runs; ++run) {
    std::copy_n(batch.bytes() + run * (batch.byteSize() / runs) + place * width, width,
                sample.bytes() + run * width);
  }
  return sample;
}

TensorType OutputLayout::sampleType() const {
  return {single.type, withAxisFirst(single.shape, axis)};
}

Value OutputLayout::samplesFirst(Value output) const {
  const Shape shape = withAxisFirst(output.shape(), axis);
  if (runs == 1) return reshape(output, shape);
  const std::int64_t each = elementCount(single.shape);
  return reshape(transpose(reshape(output, {runs, output.size() / each, each / runs}), {1, 0, 2}),
                 shape);
}

Array OutputLayout::samplesFirst(const Array& labels, std::int64_t samples) const {
  const Shape& shape = labels.shape();
  const bool hasAxis = axis < std::ssize(shape) && shape[axis] == shapeFor(samples)[axis];
  if (shape.empty() || labels.size() % (runs * samples) != 0 ||
      (!hasAxis && shape.front() == samples))
    return labels;
  const Array byRun = labels.reshaped({runs, samples, labels.size() / runs / samples});
  return permuted(byRun, {1, 0, 2}).reshaped(hasAxis ? withAxisFirst(shape, axis) : shape);
}

}  // namespace abele::train
