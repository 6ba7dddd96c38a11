#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cpu/kernel.hpp"
#include "cpu/map/routines.hpp"

namespace abele::cpu::maps {

/// An operand as a sequence of points, in its row-major order.
class Walk {
 public:
  /// `position` is its place among the shifts.
  explicit Walk(const Operand& operand, std::size_t position = 0);

  /// The first element, or null for an Index variable.
  const std::byte* data() const { return data_; }
  /// After how many points a broadcast operand repeats itself, and 0 for any other.
  std::int64_t period() const { return period_; }

  /// The address of these points if they are consecutive in memory, and null otherwise.
  std::byte* find(std::int64_t first, std::int64_t count, Shifts shifts) const {
    return dense_ ? data_ + (shifts[position_] + first) * elementBytes_
                  : findInRow(first, count, shifts);
  }
  /// Copy the points to and from dense memory.
  void load(std::int64_t first, std::int64_t count, Shifts shifts, std::byte* block) const;
  void store(std::int64_t first, std::int64_t count, Shifts shifts, std::byte* block) const;

 private:
  std::byte* findInRow(std::int64_t first, std::int64_t count, Shifts shifts) const;
  template <class Visit>
  void forEachPatch(std::int64_t first, std::int64_t count, Shifts shifts,
                    const Visit& visit) const;

  struct Axis {
    std::int64_t count;
    std::int64_t stride;
  };

  std::byte* data_;
  std::size_t position_;
  std::int64_t firstIndex_;
  std::int64_t elementBytes_;
  PatchCopy copy_;
  /// The innermost axis, the next, and the rest from the inside out.
  Axis columns_{1, 1};
  Axis rows_{1, 0};
  std::vector<Axis> planes_;
  std::int64_t period_ = 0;
  bool dense_;
};

/// If some operand is transposed, reorders the points of all alike so that they go tile by tile.
/// Then each cache line is used up at once. Only a Map that reduces nothing can allow it.
void tileTransposes(Binding& binding);

}  // namespace abele::cpu::maps
