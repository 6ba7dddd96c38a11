#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "program/view.hpp"

// Which elements of its variables a view touches.

namespace abele {

/// Calls `visit(begin, end)` on runs of consecutive offsets that together are the region's
/// elements, in no particular order. An element that the region repeats may be visited again.
void forEachRun(const program::Region& region,
                const std::function<void(std::int64_t, std::int64_t)>& visit);

/// Offsets [begin, end) of a variable.
struct ElementRun {
  program::VariableId variable;
  std::int64_t begin;
  std::int64_t end;
};

/// The elements of any number of pieces. Its memory grows with the pieces, not with their elements,
/// and pieces that lie side by side, such as a matrix's columns, are swept as one.
class Footprint {
 public:
  void add(const ElementRun& run);
  /// What the piece repeats by broadcasting counts once.
  void add(const program::Piece& piece);

  /// Visits runs in order of variable and then of `begin`. Two runs hold an element that was added
  /// twice.
  void sweep(const std::function<void(const ElementRun&)>& visit) &&;
  std::int64_t distinctElements() &&;

 private:
  /// A run, and its repetitions at ascending offsets.
  struct Block {
    ElementRun first;
    /// Outermost first.
    Shape counts;
    Shape strides;

    /// Lengthens the run by the repetitions that continue it. Returns whether there were any.
    bool fold();
  };

  void add(Block block);
  /// Returns whether another round could join more.
  bool joinNeighbours();

  std::vector<Block> blocks_;
};

bool repeatsAnElement(const program::View& view);
bool shareAnElement(const program::View& a, const program::View& b);

}  // namespace abele
