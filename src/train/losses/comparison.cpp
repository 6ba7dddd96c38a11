#include "train/losses/comparison.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "data/conversion.hpp"
#include "train/steps/finite_data.hpp"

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
  fail("{} has the shape {}, but for these {} samples the output '{}' is {}, which needs {}", place,
       labels.shape(), samples, outputName, wholeOutput(), expected);
}

data::Feed Comparison::labelsAs(DataType type, Shape sampleShape) const {
  requireFiniteLabels(labels, samples, place, numberOf);
  data::requireConvertible(labels, type, place);
  const data::Source rows(labels.reshaped({samples, elementCount(sampleShape)}));
  return {labelsName, type, std::move(sampleShape), rows};
}

double shareOf(const Batch& batch, std::int64_t terms) {
  return terms == 0 ? 0 : static_cast<double>(batch.microBatches) / static_cast<double>(terms);
}

}  // namespace abele::train
