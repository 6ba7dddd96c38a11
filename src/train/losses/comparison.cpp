#include "train/losses/comparison.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/shape.hpp"

namespace abele::train {

bool Comparison::labelsFit(Shape shape) const {
  Shape own = labels.shape();
  if (elementCount(own) != elementCount(shape)) return false;
  std::erase(own, 1);
  std::erase(shape, 1);
  const std::int64_t shared = std::min(std::ssize(own), std::ssize(shape)) - 1;
  return shared <= 0 || std::equal(own.end() - shared, own.end(), shape.end() - shared);
}

void Comparison::refuseShape(const Shape& expected) const {
  fail("{} has the shape {}, but for these {} samples the output '{}' is {}, which needs {}",
       labels.place(), labels.shape(), labels.samples(), outputName, wholeOutput(), expected);
}

void Comparison::forEachBlock(const std::function<void(const Batch&)>& visit) const {
  constexpr std::int64_t blockSize = 1 << 16;
  const std::int64_t count = labels.samples();
  const std::int64_t step = blockSize / (elementCount(labels.shape()) / count + 1) + 1;
  for (std::int64_t begin = 0; begin < count; begin += step) {
    const std::vector<std::int64_t> samples = axisRange(begin, std::min(begin + step, count));
    visit({samples, std::ssize(samples)});
  }
}

double shareOf(const Batch& batch, double divisor) {
  return divisor == 0 ? 0 : static_cast<double>(batch.microBatches) / divisor;
}

Value logOfProbability(Value probability) {
  constexpr double least = 1e-30;
  return log(maximum(probability, scalarLike(probability, least)));
}

}  // namespace abele::train
