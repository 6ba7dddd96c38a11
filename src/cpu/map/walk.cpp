#include "cpu/map/walk.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "program/region.hpp"

namespace abele::cpu::maps {
namespace {

program::Region coalesced(const Operand& operand) {
  return program::Region{.shape = operand.shape, .strides = operand.strides}.coalesced();
}

}  // namespace

Walk::Walk(const Operand& operand, std::size_t position)
    : data_(operand.data),
      position_(position),
      firstIndex_(operand.firstIndex),
      elementBytes_(static_cast<std::int64_t>(sizeOf(operand.type))),
      copy_(patchCopy(elementBytes_)) {
  const program::Region region = coalesced(operand);
  const std::size_t rank = region.shape.size();
  for (std::size_t depth = 0; depth < rank; ++depth) {
    Axis& axis = depth == 0 ? columns_ : depth == 1 ? rows_ : planes_.emplace_back();
    axis = {region.shape[rank - 1 - depth], region.strides[rank - 1 - depth]};
  }
  if (rank > 0 && region.strides[0] == 0) period_ = region.size() / region.shape[0];
  dense_ = data_ != nullptr && region.isDense();
}

/// Calls `visit(offset, points before, rows, columns)` on rectangles that make up the points.
template <class Visit>
void Walk::forEachPatch(std::int64_t first, std::int64_t count, Shifts shifts,
                        const Visit& visit) const {
  const std::int64_t shift = shifts[position_];
  if (rows_.count == 1) {
    visit(shift + first * columns_.stride, 0, 1, count);
    return;
  }
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t column = (first + done) % columns_.count;
    const std::int64_t line = (first + done) / columns_.count;
    const std::int64_t row = line % rows_.count;
    std::int64_t offset = shift + column * columns_.stride + row * rows_.stride;
    std::int64_t plane = line / rows_.count;
    for (const Axis& axis : planes_) {
      offset += plane % axis.count * axis.stride;
      plane /= axis.count;
    }
    const std::int64_t columns = std::min(columns_.count - column, count - done);
    const std::int64_t rows =
        columns < columns_.count ? 1 : std::min(rows_.count - row, (count - done) / columns);
    visit(offset, done, rows, columns);
    done += rows * columns;
  }
}

std::byte* Walk::findInRow(std::int64_t first, std::int64_t count, Shifts shifts) const {
  if (data_ == nullptr || columns_.stride != 1 || count > columns_.count ||
      first % columns_.count + count > columns_.count) {
    return nullptr;
  }
  std::byte* found = nullptr;
  forEachPatch(first, count, shifts,
               [&](std::int64_t offset, auto...) { found = data_ + offset * elementBytes_; });
  return found;
}

void Walk::load(std::int64_t first, std::int64_t count, Shifts shifts, std::byte* block) const {
  forEachPatch(
      first, count, shifts,
      [&](std::int64_t offset, std::int64_t done, std::int64_t rows, std::int64_t columns) {
        std::byte* to = block + done * elementBytes_;
        if (data_ != nullptr) {
          copy_({to, columns, 1}, {data_ + offset * elementBytes_, rows_.stride, columns_.stride},
                rows, columns);
          return;
        }
        auto* indices = reinterpret_cast<std::int64_t*>(to);
        const std::int64_t step = columns_.stride;
        for (std::int64_t row = 0; row < rows; ++row) {
          const std::int64_t start = firstIndex_ + offset + row * rows_.stride;
          for (std::int64_t column = 0; column < columns; ++column)
            *indices++ = start + column * step;
        }
      });
}

void Walk::store(std::int64_t first, std::int64_t count, Shifts shifts, std::byte* block) const {
  forEachPatch(
      first, count, shifts,
      [&](std::int64_t offset, std::int64_t done, std::int64_t rows, std::int64_t columns) {
        copy_({data_ + offset * elementBytes_, rows_.stride, columns_.stride},
              {block + done * elementBytes_, columns, 1}, rows, columns);
      });
}

namespace {

constexpr std::int64_t shortestTileSide = 8;
constexpr std::int64_t longestTileSide = 64;

/// A run of points [inner, outer) in which one axis makes a full turn.
struct Span {
  std::int64_t inner = 0;
  std::int64_t outer = 0;

  /// Where to cut it so that its inner part is the side of a tile.
  std::int64_t tileEdge() const {
    const std::int64_t count = outer / inner;
    for (std::int64_t side = longestTileSide; side >= shortestTileSide; --side) {
      if (count % side == 0) return inner * side;
    }
    return outer;
  }
};

/// The stride between points that are `distance` apart, within one axis of the region.
std::int64_t strideAt(const program::Region& region, std::int64_t distance) {
  std::size_t axis = region.shape.size() - 1;
  for (; distance >= region.shape[axis]; --axis) distance /= region.shape[axis];
  return distance * region.strides[axis];
}

}  // namespace

void tileTransposes(Binding& binding) {
  std::vector<Operand*> operands;
  operands.reserve(binding.inputs.size() + binding.outputs.size());
  for (Operand& input : binding.inputs) operands.push_back(&input);
  for (Operand& output : binding.outputs) operands.push_back(&output);

  // The numbers of points after which some operand's axis turns over.
  std::set<std::int64_t> cuts{1};
  Span columns;
  Span rows;
  for (const Operand* operand : operands) {
    const program::Region region = coalesced(*operand);
    std::int64_t inner = 1;
    for (std::size_t axis = region.shape.size(); axis-- > 0; inner *= region.shape[axis]) {
      cuts.insert(inner * region.shape[axis]);
      if (operand->data != nullptr && region.strides[axis] == 1 &&
          region.shape[axis] >= shortestTileSide && std::abs(region.strides.back()) > 1) {
        columns = {1, region.shape.back()};
        rows = {inner, inner * region.shape[axis]};
      }
    }
  }
  if (rows.inner == 0) return;
  const std::int64_t columnEdge = columns.tileEdge();
  const std::int64_t rowEdge = rows.tileEdge();
  cuts.insert({columnEdge, rowEdge});

  // One shape that refines every operand's, outermost axis first and those within a tile last.
  std::vector<Span> axes;
  std::vector<Span> tile;
  for (auto cut = cuts.rbegin(); *cut > 1; ++cut) {
    const Span axis{*std::next(cut), *cut};
    if (axis.outer % axis.inner != 0) return;
    const bool inTile =
        axis.outer <= columnEdge || (axis.inner >= rows.inner && axis.outer <= rowEdge);
    (inTile ? tile : axes).push_back(axis);
  }
  axes.insert(axes.end(), tile.begin(), tile.end());
  for (Operand* operand : operands) {
    const program::Region region = coalesced(*operand);
    operand->shape.clear();
    operand->strides.clear();
    for (const Span& axis : axes) {
      operand->shape.push_back(axis.outer / axis.inner);
      operand->strides.push_back(strideAt(region, axis.inner));
    }
  }
}

}  // namespace abele::cpu::maps
