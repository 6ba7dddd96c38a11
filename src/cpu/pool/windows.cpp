#include "cpu/pool/windows.hpp"

#include <map>
#include <numeric>

#include "cpu/routine.hpp"

namespace abele::cpu {
namespace {

/// Calls `visit(pooled index, input index)` for each real element of each window along one axis.
template <class Visit>
void forEachPair(const program::Window& window, std::size_t axis, const Shape& input,
                 const Shape& pooled, const Visit& visit) {
  for (std::int64_t position = 0; position < pooled[axis + 1]; ++position) {
    const std::int64_t start = position * window.stride[axis] - window.padLower[axis];
    for (std::int64_t tap = 0; tap < window.kernel[axis]; ++tap) {
      const std::int64_t index = start + tap * window.dilation[axis];
      if (0 <= index && index < input[axis + 1]) visit(position, index);
    }
  }
}

}  // namespace

PoolWindows PoolWindows::under(const program::Window& window, const Shape& input,
                               const Shape& pooled) {
  std::vector<std::vector<Run>> runs;
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    std::vector<Run>& along = runs.emplace_back(pooled[axis + 1]);
    forEachPair(window, axis, input, pooled, [&](std::int64_t position, std::int64_t index) {
      if (along[position].count++ == 0) along[position].first = index;
    });
  }
  return {runs, window.dilation, input};
}

PoolWindows PoolWindows::over(const program::Window& window, const Shape& input,
                              const Shape& pooled) {
  std::vector<std::vector<Run>> runs;
  Shape spacings;
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    std::vector<Run>& along = runs.emplace_back(input[axis + 1]);
    forEachPair(window, axis, input, pooled, [&](std::int64_t position, std::int64_t index) {
      if (along[index].count++ == 0) along[index].first = position;
    });
    const std::int64_t dilation = window.dilation[axis];
    spacings.push_back(dilation / std::gcd(dilation, window.stride[axis]));
  }
  return {runs, spacings, pooled};
}

PoolWindows::PoolWindows(const std::vector<std::vector<Run>>& runs, const Shape& spacings,
                         const Shape& source) {
  const std::size_t rank = runs.size();
  const Shape strides = rowMajorStrides(source);
  Shape field;
  Shape tapSteps;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    field.push_back(std::ssize(runs[axis]));
    tapSteps.push_back(spacings[axis] * strides[axis + 1]);
  }
  const Shape places = rowMajorStrides(field);

  std::map<Shape, std::span<const std::int64_t>> patternOf;
  Shape counts(rank);
  for (std::int64_t i = 0, count = elementCount(field); i < count; ++i) {
    std::int64_t origin = 0;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const Run& run = runs[axis][i / places[axis] % field[axis]];
      counts[axis] = run.count;
      origin += run.first * strides[axis + 1];
    }
    const auto [pattern, isNew] = patternOf.try_emplace(counts);
    if (isNew) pattern->second = patterns_.emplace_back(offsetsOf(counts, tapSteps));
    windows_.push_back({origin, pattern->second});
  }
}

bool windowsTile(const program::Window& window, const Shape& input, const Shape& pooled) {
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    Shape uses(input[axis + 1]);
    forEachPair(window, axis, input, pooled, [&](std::int64_t, std::int64_t at) { ++uses[at]; });
    if (uses != Shape(uses.size(), 1)) return false;
  }
  return true;
}

}  // namespace abele::cpu
