// What the values of a stored tensor suggest about where they come from. Each of these looks at a
// bounded sample, unless it says otherwise.

#pragma once

#include <cstdint>
#include <optional>

#include "abele/array.hpp"

namespace abele::train {

/// Whether its values differ as random or learnt ones do. Two such tensors are not equal by chance.
bool looksLearnt(const Array& value);
/// Whether it goes in even steps, or repeats itself, along some axis: a grid, say, or a filter.
bool isRegular(const Array& value);
/// These three look at as many elements as it takes.
bool isAllZeros(const Array& value);
bool repeatsAlong(const Array& value, std::int64_t axis);
/// The row of a matrix that is all zeros, if just one is.
std::optional<std::int64_t> onlyRowOfZeros(const Array& matrix);

/// A copy of the first entry along the axis, which stays.
Array firstAlong(const Array& value, std::int64_t axis);

}  // namespace abele::train
