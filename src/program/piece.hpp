#pragma once

#include <cstdint>
#include <vector>

#include "core/shape.hpp"
#include "program/region.hpp"

namespace abele::program {

/// A strided part of a variable, and where its elements stand in a view.
///
/// Both are affine in the same loop nest: element (i0, i1, ...) is at `offset + sum(ik * stride)`
/// in the variable, and at `position + sum(ik * step)` in the view's row-major order. Positions do
/// not depend on the view's shape, so a reshape changes no piece.
struct Piece {
  struct Loop {
    std::int64_t count;
    std::int64_t stride;
    std::int64_t step;

    bool operator==(const Loop&) const = default;
  };

  VariableId variable = 0;
  std::int64_t offset = 0;
  std::int64_t position = 0;
  /// Outermost first. Once normalised, positions rise throughout the nest.
  std::vector<Loop> loops;

  /// Where the elements are in the variable.
  Region source(DataType type) const;
  /// Where they would be in a dense copy of the view, held in `copy`.
  Region destination(VariableId copy, DataType type) const;
};

/// Makes the steps positive and descending, with as few loops as can be.
void normalise(Piece& piece);

/// Normalises and sorts the pieces, and joins neighbours that continue one another.
void simplify(std::vector<Piece>& pieces);

/// Splits the piece until each loop moves along one axis of `shape` and never carries into another.
std::vector<Piece> alignTo(const Shape& shape, const Piece& piece);

/// The axis that a loop of an aligned piece moves along, given the shape's row-major strides.
std::size_t axisOf(const Piece::Loop& loop, const Shape& rowMajor);

/// Moves an aligned piece, so that index i of the view goes to `base + dot(i, steps)`.
void reposition(Piece& piece, const Shape& rowMajor, std::int64_t base, const Shape& steps);

/// Appends the parts of the piece whose positions are in [begin, end).
void clip(const Piece& piece, std::int64_t begin, std::int64_t end, std::vector<Piece>& parts);

}  // namespace abele::program
