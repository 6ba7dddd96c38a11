#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/shape.hpp"
#include "program/piece.hpp"
#include "program/region.hpp"

namespace abele::program {

/// A tensor: a shape over elements of variables. Every operation aliases, and none copies.
///
/// Most views are one piece, and an operation on them costs O(rank). Concatenations, and reshapes
/// that strides cannot express, have several. Callers check their users' arguments first.
class View {
 public:
  View() = default;
  explicit View(const Region& region);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  std::int64_t rank() const { return std::ssize(shape_); }
  std::int64_t size() const { return elementCount(shape_); }
  /// In order of their first positions. An empty view has none.
  const std::vector<Piece>& pieces() const { return pieces_; }

  /// The view with one stride per axis, if it can be written so.
  std::optional<Region> asRegion() const;
  /// A region of any shape that walks the same elements in the same order, if there is one.
  std::optional<Region> asFlatRegion() const;
  /// The permutation that best brings the axes into the order of memory, outermost first.
  Axes memoryOrder() const;
  /// Whether some element is repeated because of broadcasting.
  bool isBroadcast() const;

  View reshape(Shape shape) const;
  View permute(const Axes& permutation) const;
  View moveAxis(std::int64_t from, std::int64_t to) const;
  /// Every `step`th index of [begin, end), with step > 0.
  View slice(std::int64_t axis, std::int64_t begin, std::int64_t end, std::int64_t step = 1) const;
  View reverse(std::int64_t axis) const;
  /// Inserts an axis of `count` copies.
  View repeat(std::int64_t axis, std::int64_t count) const;
  /// By NumPy's rules.
  View broadcastTo(const Shape& shape) const;
  /// The same bits as another type of the same size.
  View reinterpret(DataType type) const;

  friend View concat(std::span<const View> views, std::int64_t axis);

 private:
  View(DataType type, Shape shape, std::vector<Piece> pieces);
  /// Gives index i the position `base + dot(i, steps)` in a view of the new shape.
  View repositioned(Shape shape, std::int64_t base, const Shape& steps) const;
  View rows(std::int64_t begin, std::int64_t end) const;

  DataType type_ = DataType::UNDEFINED;
  Shape shape_;
  std::vector<Piece> pieces_;
};

/// Joins one or more views, whose other axes must be equal.
View concat(std::span<const View> views, std::int64_t axis);

/// A view of a whole variable whose axes lie in memory in `order`, outermost first.
View wholeVariable(VariableId variable, DataType type, const Shape& shape, const Axes& order);

}  // namespace abele::program
