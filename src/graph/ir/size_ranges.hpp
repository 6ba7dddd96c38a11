// What is known, before a run, of the numbers that shapes are computed from. Exporters take a shape
// apart, calculate with its entries and join them again. Some entries are then fixed, and others
// follow a count.

#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "graph/ir/value.hpp"

namespace abele {

/// One element of a tensor.
struct SizeRange {
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
  /// Unless `source` is none, it is source[index] * factor + offset.
  Value source = {};
  std::int64_t index = 0;
  double factor = 1;
  double offset = 0;

  /// The integer, if it can be only one. The very largest come out as 2^60.
  std::optional<std::int64_t> known() const;
  /// This less `other`, if that is always the same.
  std::optional<std::int64_t> above(const SizeRange& other) const;
};

/// The same integer, with the promise that it is from 0 to `most`.
Value boundedBy(Value count, std::int64_t most);

/// One for each element of a short list.
std::vector<SizeRange> rangesIn(Value list);

/// The elements of an integer tensor that is not constant, if no data can change them.
Array valueIfFixed(Value list);

}  // namespace abele
