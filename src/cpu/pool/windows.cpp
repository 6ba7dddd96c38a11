#include "cpu/pool/windows.hpp"

#include <algorithm>
#include <map>

#include "cpu/routine.hpp"

namespace abele::cpu {

PoolWindows::PoolWindows(const program::Window& window, const Shape& input, const Shape& output) {
  const std::size_t rank = window.kernel.size();
  const Shape strides = rowMajorStrides(input);
  const Shape positions(output.begin() + 1, output.end() - 1);
  const Shape places = rowMajorStrides(positions);
  Shape tapSteps;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    tapSteps.push_back(window.dilation[axis] * strides[axis + 1]);
    const std::int64_t reach = (window.kernel[axis] - 1) * window.dilation[axis] + 1;
    overlap_ = overlap_ || (positions[axis] > 1 && reach > window.stride[axis]);
  }

  std::map<Shape, std::span<const std::int64_t>> patternOf;
  Shape counts(rank);
  std::int64_t covered = 0;
  for (std::int64_t i = 0, count = elementCount(positions); i < count; ++i) {
    std::int64_t origin = 0;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const std::int64_t dilation = window.dilation[axis];
      const std::int64_t start =
          i / places[axis] % positions[axis] * window.stride[axis] - window.padLower[axis];
      const auto tapsBefore = [&](std::int64_t index) {
        return std::clamp<std::int64_t>(ceilDiv(index - start, dilation), 0, window.kernel[axis]);
      };
      counts[axis] = tapsBefore(input[axis + 1]) - tapsBefore(0);
      origin += (start + tapsBefore(0) * dilation) * strides[axis + 1];
    }
    const auto [pattern, isNew] = patternOf.try_emplace(counts);
    if (isNew) pattern->second = patterns_.emplace_back(offsetsOf(counts, tapSteps));
    windows_.push_back({pattern->second.empty() ? 0 : origin, pattern->second});
    covered += std::ssize(pattern->second);
  }
  partition_ = !overlap_ && covered * input.back() == strides[0];
}

}  // namespace abele::cpu
