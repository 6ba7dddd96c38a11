// Cutting a step into equal parts along its outermost axes: points, rows, matrices or images.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "program/module.hpp"

namespace abele::program {

/// What the parts of a step take of one operand.
struct Cut {
  Region first;
  /// How much further on each part lies, as the offsets of a coalesced region.
  Region grid;
  /// What one part touches of it.
  double bytes = 0;

  /// Whether all parts take the same elements, as they do of weights.
  bool isShared() const;
  /// The distance from each part to the next, if that is always the same.
  std::optional<std::int64_t> spacing() const;

  bool operator==(const Cut& other) const { return first == other.first && grid == other.grid; }
};

/// The cuts of the inputs and then of the outputs, if the step falls into `count` parts that need
/// nothing of each other, and that give the same bits as the whole.
std::optional<std::vector<Cut>> cutsOf(const Step& step, std::int64_t count);

/// For a Repeat whose body only counts and runs one Parts step: that step, and otherwise null. With
/// counters of its own, each lane can then take all turns without waiting for another.
const Step* partsOfEachTurn(const Step& loop, const std::vector<Variable>& variables);

/// What one of those parts does.
Operation partOf(Operation operation, std::int64_t count);

}  // namespace abele::program
