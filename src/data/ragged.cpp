#include "data/ragged.hpp"

#include <algorithm>
#include <optional>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/shape.hpp"
#include "data/conversion.hpp"
#include "poplar/internals.hpp"

namespace abele::data {
namespace {

/// As NumPy reads an empty list: it has no type and no other axes of its own.
bool isBlank(const Array& sample) { return sample.shape() == Shape{0}; }

DataType commonType(const std::vector<Array>& samples, DataType type) {
  for (const Array& sample : samples) {
    if (sample.size() == 0 || alwaysConvertible(sample.type(), type)) continue;
    type = alwaysConvertible(type, sample.type())    ? sample.type()
           : isFloat(type) || isFloat(sample.type()) ? DataType::DOUBLE
                                                     : DataType::INT64;
  }
  return type;
}

/// The one along which the samples differ from `model`, if they do.
std::optional<std::int64_t> varyingAxis(const std::vector<Array>& samples, const Array& model,
                                        const std::string& place) {
  const Shape& usual = model.shape();
  std::optional<std::int64_t> axis;
  for (const Array& sample : samples) {
    Shape shape = sample.shape();
    if (shape == usual || (isBlank(sample) && !usual.empty())) continue;
    if (shape.size() == usual.size()) {
      if (!axis) axis = std::ranges::mismatch(shape, usual).in1 - shape.begin();
      shape[*axis] = usual[*axis];
    }
    require(shape == usual,
            "{} has the shape {} for sample {} and {} for sample {}, and its samples may differ "
            "only in the length of one axis, the same for all",
            place, usual, &model - samples.data(), sample.shape(), &sample - samples.data());
  }
  const bool hasBlanks = !isBlank(model) && std::ranges::any_of(samples, isBlank);
  return hasBlanks ? axis.value_or(0) : axis;
}

}  // namespace

Spans::Spans(const std::vector<std::int64_t>& lengths) {
  std::vector<std::int64_t> starts{0};
  starts.reserve(lengths.size() + 1);
  for (const std::int64_t length : lengths) {
    starts.push_back(starts.back() + length);
    longest_ = std::max(longest_, length);
  }
  starts_ = std::make_shared<const std::vector<std::int64_t>>(std::move(starts));
}

std::int64_t Spans::sampleOf(std::int64_t row) const {
  return std::ranges::upper_bound(*starts_, row) - starts_->begin() - 1;
}

std::vector<std::int64_t> Spans::rowsOf(Indices samples) const {
  std::vector<std::int64_t> rows;
  for (const std::int64_t sample : samples) {
    for (std::int64_t row = startOf(sample); row < startOf(sample + 1); ++row) rows.push_back(row);
  }
  return rows;
}

Shape Sequences::shapeFor(const Source& positions, std::int64_t length) const {
  Shape shape = positions.shape();
  shape.front() = length;
  return pick(shape, movingAxis(std::ssize(shape), 0, axis));
}

Array Sequences::padded(const Source& positions, Indices samples, std::int64_t length,
                        DataType type) const {
  Shape shape = concatenated({std::ssize(samples)}, positions.shape());
  shape[1] = length;
  requireMemory(static_cast<double>(elementCount(shape)) * sizeOf(type),
                fmt::format("padding {} samples to a length of {}", samples.size(), length));
  const Array all(type, shape);
  if (fill != 0) {
    const Array one = Array::of({}, std::vector{fill}).as(type);
    for (std::size_t at = 0; at < all.byteSize(); at += one.byteSize())
      std::copy_n(one.bytes(), one.byteSize(), all.bytes() + at);
  }
  const Array rows = positions.read(spans.rowsOf(samples)).as(type);
  const std::int64_t width = elementCount({shape.begin() + 2, shape.end()}) * sizeOf(type);
  const std::byte* from = rows.bytes();
  for (std::int64_t i = 0; i < std::ssize(samples); ++i) {
    expect(spans.lengthOf(samples[i]) <= length, "a sample that fits its batch");
    const std::int64_t bytes = spans.lengthOf(samples[i]) * width;
    std::copy_n(from, bytes, all.bytes() + i * length * width);
    from += bytes;
  }
  return axis == 0 ? all : permuted(all, movingAxis(std::ssize(shape), 1, axis + 1));
}

Ragged Ragged::of(const Source& rows, std::int64_t axis) {
  const Array all = permuted(rows.whole(), movingAxis(std::ssize(rows.shape()), axis + 1, 1));
  const std::int64_t length = all.shape()[1];
  Shape shape(all.shape().begin() + 1, all.shape().end());
  shape.front() *= rows.rowCount();
  return {{Spans(Shape(rows.rowCount(), length)), axis}, Source(all.reshaped(shape))};
}

Ragged Ragged::select(Indices samples) const {
  std::vector<std::int64_t> lengths;
  const auto starts = std::make_shared<std::vector<std::int64_t>>();
  for (const std::int64_t sample : samples) {
    lengths.push_back(spans.lengthOf(sample));
    starts->push_back(spans.startOf(sample));
  }
  Ragged part = *this;
  part.spans = Spans(lengths);
  const auto reader = [all = positions, own = part.spans, starts](Indices rows,
                                                                  std::optional<Draw> draw) {
    std::vector<std::int64_t> original(rows.size());
    std::ranges::transform(rows, original.begin(), [&](std::int64_t row) {
      const std::int64_t sample = own.sampleOf(row);
      return (*starts)[sample] + row - own.startOf(sample);
    });
    return all.read(original, 1, draw);
  };
  Shape shape = positions.shape();
  shape.front() = part.spans.rowCount();
  part.positions = Source::stored(positions.type(), shape, reader);
  return part;
}

std::vector<Array> Ragged::samples() const {
  std::vector<Array> all;
  for (std::int64_t sample = 0; sample < spans.count(); ++sample) {
    const std::int64_t length = spans.lengthOf(sample);
    all.push_back(padded(positions, {&sample, 1}, length, positions.type())
                      .reshaped(shapeFor(positions, length)));
  }
  return all;
}

std::size_t Ragged::memoryHeld() const {
  return positions.memoryHeld() + spans.count() * sizeof(std::int64_t);
}

std::variant<Source, Ragged> joinSamples(const std::vector<Array>& samples,
                                         const std::string& place) {
  require(!samples.empty(), "{} has no samples", place);
  std::int64_t elements = 0;
  for (const Array& sample : samples) {
    require(static_cast<bool>(sample), "sample {} of {} has no type", &sample - samples.data(),
            place);
    elements += sample.size();
  }
  const Array& model = *std::ranges::max_element(samples, {}, [](const Array& sample) {
    return std::pair(sample.size() > 0, !isBlank(sample));
  });
  const std::optional<std::int64_t> axis = varyingAxis(samples, model, place);
  const DataType type = commonType(samples, model.type());
  requireMemory(static_cast<double>(elements) * sizeOf(type), fmt::format("joining {}", place));

  const Array all(type, {elements});
  const Axes order = axis ? movingAxis(std::ssize(model.shape()), *axis, 0) : Axes();
  std::vector<std::int64_t> lengths;
  std::byte* to = all.bytes();
  for (const Array& sample : samples) {
    if (axis) lengths.push_back(isBlank(sample) ? 0 : sample.shape()[*axis]);
    if (sample.size() == 0) continue;
    requireConvertible(sample, type, place);
    const Array rows = (axis > 0 ? permuted(sample, order) : sample).as(type);
    to = std::copy_n(rows.bytes(), rows.byteSize(), to);
  }
  if (!axis) return Source(all.reshaped(concatenated({std::ssize(samples)}, model.shape())));
  const Spans spans(lengths);
  Shape shape = pick(model.shape(), order);
  shape.front() = spans.rowCount();
  Source positions(all.reshaped(shape));
  const Sequences sequences{spans, *axis};
  return Ragged{sequences, std::move(positions)};
}

}  // namespace abele::data
