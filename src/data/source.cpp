#include "data/source.hpp"

#include <algorithm>
#include <memory>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/shape.hpp"
#include "data/conversion.hpp"

namespace abele::data {
namespace {

Shape withRows(Shape shape, std::int64_t rows) {
  shape.front() = rows;
  return shape;
}

void requireRowList(double rows) {
  requireMemory(rows * sizeof(std::int64_t), "listing the rows of an array");
}

Array gatherRows(const Array& array, Indices rows) {
  const Array gathered(array.type(), withRows(array.shape(), std::ssize(rows)));
  const std::size_t width = rows.empty() ? 0 : gathered.byteSize() / rows.size();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::copy_n(array.bytes() + rows[i] * width, width, gathered.bytes() + i * width);
  }
  return gathered;
}

}  // namespace

Source::Source(Array array)
    : type_(array.type()),
      shape_(array.shape()),
      reader_([array](Indices rows, std::optional<Draw>) { return gatherRows(array, rows); }),
      memory_(array.byteSize()),
      held_(std::move(array)),
      isStored_(true) {}

Source::Source(DataType type, Shape shape, Reader reader, std::size_t memory)
    : type_(type), shape_(std::move(shape)), reader_(std::move(reader)), memory_(memory) {}

Source Source::stored(DataType type, Shape shape, Reader reader) {
  Source source(type, std::move(shape), std::move(reader));
  source.isStored_ = true;
  return source;
}

Array Source::read(Indices samples, std::int64_t rowsPerSample, std::optional<Draw> draw) const {
  requireRowList(static_cast<double>(samples.size()) * rowsPerSample);
  std::vector<std::int64_t> rows;
  rows.reserve(samples.size() * rowsPerSample);
  for (const std::int64_t sample : samples) {
    expect(sample >= 0 && (sample + 1) * rowsPerSample <= rowCount(), "a sample that exists");
    for (std::int64_t i = 0; i < rowsPerSample; ++i) rows.push_back(sample * rowsPerSample + i);
  }
  return reader_(rows, draw).reshaped(withRows(shape_, std::ssize(rows)));
}

Array Source::whole() const {
  if (held_) return held_;
  requireRowList(static_cast<double>(rowCount()));
  return reader_(axisRange(0, rowCount()), std::nullopt).reshaped(shape_);
}

Source Source::select(std::vector<std::int64_t> samples, std::int64_t rowsPerSample) const {
  expect((std::ranges::max(samples) + 1) * rowsPerSample <= rowCount(), "samples that exist");
  const Shape shape = withRows(shape_, std::ssize(samples) * rowsPerSample);
  const auto chosen = std::make_shared<const std::vector<std::int64_t>>(std::move(samples));
  const auto reader = [inner = reader_, chosen, rowsPerSample](Indices rows,
                                                               std::optional<Draw> draw) {
    std::vector<std::int64_t> original(rows.size());
    std::ranges::transform(rows, original.begin(), [&](std::int64_t row) {
      return (*chosen)[row / rowsPerSample] * rowsPerSample + row % rowsPerSample;
    });
    return inner(original, draw);
  };
  Source part(type_, shape, reader, memory_);
  part.isStored_ = isStored_;
  return part;
}

void Source::requireConvertible(DataType type, std::string_view place) const {
  if (alwaysConvertible(type_, type)) return;
  if (held_) {
    data::requireConvertible(held_, type, place);
    return;
  }
  constexpr std::int64_t blockSize = 1 << 18;
  const std::int64_t width = elementCount(withRows(shape_, 1));
  const std::int64_t step = ceilDiv(blockSize, std::max<std::int64_t>(width, 1));
  for (std::int64_t begin = 0; begin < rowCount(); begin += step) {
    const Array block = read(axisRange(begin, std::min(begin + step, rowCount())));
    data::requireConvertible(block, type, place, begin * width);
  }
}

}  // namespace abele::data
