#include "program/view.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "core/error.hpp"

namespace abele::program {
namespace {

Shape withFirst(Shape shape, std::int64_t dimension) {
  shape[0] = dimension;
  return shape;
}

}  // namespace

View::View(DataType type, Shape shape, std::vector<Piece> pieces)
    : type_(type), shape_(std::move(shape)), pieces_(std::move(pieces)) {
  if (size() == 0) pieces_.clear();
  simplify(pieces_);
}

View::View(const Region& region) : type_(region.type), shape_(region.shape) {
  if (size() == 0) return;
  Piece& piece = pieces_.emplace_back(Piece{region.variable, region.offset});
  const Shape steps = rowMajorStrides(shape_);
  for (std::int64_t axis = 0; axis < rank(); ++axis) {
    piece.loops.push_back({shape_[axis], region.strides[axis], steps[axis]});
  }
  normalise(piece);
}

std::optional<Region> View::asRegion() const {
  if (pieces_.size() != 1) return std::nullopt;
  const std::vector<Piece> aligned = alignTo(shape_, pieces_[0]);
  if (aligned.size() != 1) return std::nullopt;
  const Shape rowMajor = rowMajorStrides(shape_);
  Region region{aligned[0].variable, type_, aligned[0].offset, shape_, Shape(shape_.size(), 0)};
  for (const Piece::Loop& loop : aligned[0].loops) {
    const std::size_t axis = axisOf(loop, rowMajor);
    if (loop.count != shape_[axis]) return std::nullopt;
    region.strides[axis] = loop.stride;
  }
  return region;
}

std::optional<Region> View::asFlatRegion() const {
  if (pieces_.size() != 1) return std::nullopt;
  return pieces_[0].source(type_);
}

Axes View::memoryOrder() const {
  Axes order = axisRange(0, rank());
  if (pieces_.empty()) return order;
  const Shape rowMajor = rowMajorStrides(shape_);
  const std::vector<Piece> aligned = alignTo(shape_, pieces_[0]);
  // A reshape may have merged several loops into an axis. Its innermost one speaks for it.
  Shape strides(shape_.size(), 0);
  for (const Piece::Loop& loop : aligned[0].loops) {
    if (loop.stride != 0) strides[axisOf(loop, rowMajor)] = std::abs(loop.stride);
  }
  // Axes that do not move through memory keep their places.
  Axes places = order;
  std::erase_if(places, [&](std::int64_t axis) { return strides[axis] == 0; });
  Axes sorted = places;
  std::ranges::stable_sort(sorted, {}, [&](std::int64_t axis) { return -strides[axis]; });
  for (std::size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

bool View::isBroadcast() const {
  return std::ranges::any_of(pieces_,
                             [&](const Piece& piece) { return piece.source(type_).isBroadcast(); });
}

View View::reshape(Shape shape) const {
  expect(elementCount(shape) == size(), "a shape of the same size");
  View result = *this;
  result.shape_ = std::move(shape);
  return result;
}

View View::repositioned(Shape shape, std::int64_t base, const Shape& steps) const {
  const Shape rowMajor = rowMajorStrides(shape_);
  std::vector<Piece> pieces;
  for (const Piece& whole : pieces_) {
    for (Piece& piece : alignTo(shape_, whole)) {
      reposition(piece, rowMajor, base, steps);
      pieces.push_back(std::move(piece));
    }
  }
  return {type_, std::move(shape), std::move(pieces)};
}

View View::permute(const Axes& permutation) const {
  expect(isPermutation(permutation, rank()), "a permutation of the axes");
  if (std::ranges::is_sorted(permutation)) return *this;
  const Shape shape = pick(shape_, permutation);
  return repositioned(shape, 0, pick(rowMajorStrides(shape), inversePermutation(permutation)));
}

View View::moveAxis(std::int64_t from, std::int64_t to) const {
  expect(0 <= std::min(from, to) && std::max(from, to) < rank(), "axes below the rank");
  return from == to ? *this : permute(movingAxis(rank(), from, to));
}

View View::rows(std::int64_t begin, std::int64_t end) const {
  const std::int64_t row = elementCount(withFirst(shape_, 1));
  std::vector<Piece> pieces;
  for (const Piece& piece : pieces_) clip(piece, begin * row, end * row, pieces);
  for (Piece& piece : pieces) piece.position -= begin * row;
  return {type_, withFirst(shape_, end - begin), std::move(pieces)};
}

View View::slice(std::int64_t axis, std::int64_t begin, std::int64_t end, std::int64_t step) const {
  const View front = moveAxis(axis, 0);
  expect(0 <= begin && begin <= end && end <= shape_[axis] && step > 0, "a slice within the axis");
  if (step == 1 || begin == end) return front.rows(begin, end).moveAxis(0, axis);

  // Every index but the last starts a whole group of `step`.
  const std::int64_t groups = (end - begin - 1) / step;
  const std::int64_t last = begin + groups * step;
  if (groups == 0) return front.rows(last, last + 1).moveAxis(0, axis);
  const View starts = front.rows(begin, last)
                          .reshape({groups, step, size() / shape_[axis]})
                          .slice(1, 0, 1)
                          .reshape(withFirst(front.shape_, groups));
  return concat(std::array{starts, front.rows(last, last + 1)}, 0).moveAxis(0, axis);
}

View View::reverse(std::int64_t axis) const {
  expect(0 <= axis && axis < rank(), "an axis below the rank");
  Shape steps = rowMajorStrides(shape_);
  const std::int64_t base = (shape_[axis] - 1) * steps[axis];
  steps[axis] = -steps[axis];
  return repositioned(shape_, base, steps);
}

View View::repeat(std::int64_t axis, std::int64_t count) const {
  std::vector<Piece> pieces = pieces_;
  for (Piece& piece : pieces) piece.loops.insert(piece.loops.begin(), {count, 0, size()});
  return View(type_, concatenated({count}, shape_), std::move(pieces)).moveAxis(0, axis);
}

View View::broadcastTo(const Shape& shape) const {
  if (shape == shape_) return *this;
  expect(broadcastShape(shape_, shape) == shape, "a shape that the view broadcasts to");
  const Shape padded = concatenated(Shape(shape.size() - shape_.size(), 1), shape_);
  const Shape steps = rowMajorStrides(shape);
  std::vector<Piece> pieces;
  if (elementCount(shape) != 0) pieces = reshape(padded).repositioned(shape, 0, steps).pieces_;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (padded[axis] == shape[axis]) continue;
    for (Piece& piece : pieces) piece.loops.push_back({shape[axis], 0, steps[axis]});
  }
  return {type_, shape, std::move(pieces)};
}

View View::reinterpret(DataType type) const {
  expect(sizeOf(type) == sizeOf(type_), "a type of the same size");
  View result = *this;
  result.type_ = type;
  return result;
}

View concat(std::span<const View> views, std::int64_t axis) {
  expect(!views.empty(), "something to concatenate");
  Shape shape = withFirst(views[0].moveAxis(axis, 0).shape_, 0);
  std::vector<Piece> pieces;
  for (const View& view : views) {
    View front = view.moveAxis(axis, 0);
    expect(front.type_ == views[0].type_ && withFirst(front.shape_, shape[0]) == shape,
           "views of one type that differ only along the axis");
    const std::int64_t before = elementCount(shape);
    for (Piece& piece : front.pieces_) {
      piece.position += before;
      pieces.push_back(std::move(piece));
    }
    shape[0] += front.shape_[0];
  }
  return View(views[0].type_, std::move(shape), std::move(pieces)).moveAxis(0, axis);
}

View wholeVariable(VariableId variable, DataType type, const Shape& shape, const Axes& order) {
  const Shape strides = pick(rowMajorStrides(pick(shape, order)), inversePermutation(order));
  return View(Region{variable, type, 0, shape, strides});
}

}  // namespace abele::program
