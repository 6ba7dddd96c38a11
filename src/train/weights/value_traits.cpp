#include "train/weights/value_traits.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/element_types.hpp"
#include "core/shape.hpp"

namespace abele::train {
namespace {

constexpr std::int64_t sampleSize = 64;

double elementAt(const Array& value, std::int64_t index) {
  return withElementType(value.type(),
                         [&]<class T>() { return convert<double>(value.data<T>()[index]); });
}

/// Distinct positions below `count`, with a step that no row's length is a multiple of.
Shape spreadBelow(std::int64_t count) {
  constexpr std::int64_t prime = 2'147'483'647;
  Shape positions(std::clamp<std::int64_t>(count, 0, sampleSize));
  for (std::int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = i * prime % count;
  return positions;
}

/// How many different numbers a sample of its elements has.
std::int64_t varietyOf(const Array& value) {
  std::vector<double> seen;
  for (const std::int64_t i : spreadBelow(value.size())) {
    if (const double x = elementAt(value, i); !std::isnan(x)) seen.push_back(x);
  }
  std::sort(seen.begin(), seen.end());
  return std::unique(seen.begin(), seen.end()) - seen.begin();
}

bool goesEvenly(const Array& value, std::int64_t lag) {
  int even = 0;
  int tried = 0;
  for (const std::int64_t i : spreadBelow(value.size() - 2 * lag)) {
    const double a = elementAt(value, i);
    const double b = elementAt(value, i + lag);
    const double c = elementAt(value, i + 2 * lag);
    if (a == 0 && b == 0 && c == 0) continue;  // Pruning leaves many of those.
    ++tried;
    even += std::abs(a + c - 2 * b) <= 1e-6 * (std::abs(a) + std::abs(c)) ? 1 : 0;
  }
  return tried >= 4 && even >= 0.6 * tried;
}

/// The value as [entries before the axis, the axis, elements behind it].
Array around(const Array& value, std::int64_t axis) {
  const Shape& shape = value.shape();
  return value.reshaped({elementCount({shape.begin(), shape.begin() + axis}), shape[axis],
                         elementCount({shape.begin() + axis + 1, shape.end()})});
}

bool areZeros(const std::byte* bytes, std::size_t count) {
  return std::all_of(bytes, bytes + count, [](std::byte each) { return each == std::byte{0}; });
}

}  // namespace

bool looksLearnt(const Array& value) {
  const std::int64_t seen = varietyOf(value);
  if (value.size() == 1) {
    // People start from round numbers.
    const double thousandths = elementAt(value, 0) * 1000;
    return std::abs(thousandths - std::round(thousandths)) > 1e-6 * std::abs(thousandths);
  }
  // A quarter leaves room for pruning, and for the few values that 16 bits have near 1.
  return seen > std::max<std::int64_t>(std::min(value.size(), sampleSize) / 4, 1) &&
         (seen > 2 || value.size() == 2);
}

bool isRegular(const Array& value) {
  if (varietyOf(value) < 3) return false;
  std::int64_t lag = value.size();
  for (const std::int64_t extent : value.shape()) {
    lag /= extent;
    if (extent > 2 && goesEvenly(value, lag)) return true;
  }
  return false;
}

bool isAllZeros(const Array& value) { return areZeros(value.bytes(), value.byteSize()); }

bool repeatsAlong(const Array& value, std::int64_t axis) {
  const Array blocks = around(value, axis);
  const std::size_t entry = blocks.shape()[2] * sizeOf(value.type());
  for (std::int64_t i = 0; i < blocks.shape()[0]; ++i) {
    const Array block = blocks.rows(i, i + 1);
    if (std::memcmp(block.bytes(), block.bytes() + entry, block.byteSize() - entry) != 0)
      return false;
  }
  return true;
}

std::optional<std::int64_t> onlyRowOfZeros(const Array& matrix) {
  const std::size_t row = matrix.shape()[1] * sizeOf(matrix.type());
  std::optional<std::int64_t> found;
  for (std::int64_t i = 0; i < matrix.shape()[0]; ++i) {
    if (!areZeros(matrix.bytes() + i * row, row)) continue;
    if (found) return std::nullopt;
    found = i;
  }
  return found;
}

Array firstAlong(const Array& value, std::int64_t axis) {
  const Array blocks = around(value, axis);
  Shape shape = value.shape();
  shape[axis] = 1;
  Array first(value.type(), shape);
  const std::size_t entry = blocks.shape()[2] * sizeOf(value.type());
  for (std::int64_t i = 0; i < blocks.shape()[0]; ++i)
    std::copy_n(blocks.rows(i, i + 1).bytes(), entry, first.bytes() + i * entry);
  return first;
}

}  // namespace abele::train
