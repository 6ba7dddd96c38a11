#include "poplar/footprint.hpp"

#include <algorithm>
#include <cstdlib>
#include <queue>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

namespace abele {
namespace {

using program::Piece;
using program::Region;
using program::View;

/// The same set of elements, walked upwards with the narrowest stride innermost.
Region inMemoryOrder(Region region) {
  Axes order = axisRange(0, std::ssize(region.shape));
  std::erase_if(order, [&](std::int64_t axis) { return region.strides[axis] == 0; });
  for (const std::int64_t axis : order) {
    region.offset += std::min<std::int64_t>((region.shape[axis] - 1) * region.strides[axis], 0);
    region.strides[axis] = std::abs(region.strides[axis]);
  }
  std::ranges::sort(order, {}, [&](std::int64_t axis) { return -region.strides[axis]; });
  region.shape = pick(region.shape, order);
  region.strides = pick(region.strides, order);
  return region.coalesced();
}

/// Whether each stride steps over all that the narrower ones reach, which rules out repeats.
bool stridesNest(const Region& region) {
  const Region sorted = inMemoryOrder(region);
  std::int64_t reach = 0;
  for (std::size_t axis = sorted.shape.size(); axis-- > 0;) {
    if (sorted.strides[axis] <= reach) return false;
    reach += (sorted.shape[axis] - 1) * sorted.strides[axis];
  }
  return true;
}

std::int64_t distinctElements(std::initializer_list<const View*> views) {
  Footprint footprint;
  for (const View* view : views) {
    for (const Piece& piece : view->pieces()) footprint.add(piece);
  }
  return std::move(footprint).distinctElements();
}

/// The offset of the index that is `position`th in row-major order.
std::int64_t offsetAt(std::int64_t position, const Shape& shape, const Shape& strides) {
  std::int64_t offset = 0;
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    offset += position % shape[axis] * strides[axis];
  }
  return offset;
}

}  // namespace

void forEachRun(const Region& region,
                const std::function<void(std::int64_t, std::int64_t)>& visit) {
  Region starts = inMemoryOrder(region);
  std::int64_t length = 1;
  if (!starts.shape.empty() && starts.strides.back() == 1) {
    length = starts.shape.back();
    starts.shape.pop_back();
  }
  for (std::int64_t run = 0, count = starts.size(); run < count; ++run) {
    const std::int64_t begin = starts.offset + offsetAt(run, starts.shape, starts.strides);
    visit(begin, begin + length);
  }
}

bool Footprint::Block::fold() {
  if (strides.empty() || strides.back() != first.end - first.begin) return false;
  first.end = first.begin + counts.back() * strides.back();
  counts.pop_back();
  strides.pop_back();
  return true;
}

void Footprint::add(const ElementRun& run) {
  if (run.begin < run.end) blocks_.push_back({run});
}

void Footprint::add(const Piece& piece) {
  Region region = inMemoryOrder(piece.source(DataType::UINT8));
  Block block{{piece.variable, region.offset, region.offset + 1},
              std::move(region.shape),
              std::move(region.strides)};
  block.fold();
  add(std::move(block));
}

void Footprint::add(Block block) {
  if (block.counts.size() < 2 || stridesNest({.shape = block.counts, .strides = block.strides})) {
    blocks_.push_back(std::move(block));
    return;
  }
  // Its runs would not ascend, so each turn of the outer loop becomes a block.
  Block inner{block.first,
              {block.counts.begin() + 1, block.counts.end()},
              {block.strides.begin() + 1, block.strides.end()}};
  for (std::int64_t turn = 0; turn < block.counts[0]; ++turn) {
    add(inner);
    inner.first.begin += block.strides[0];
    inner.first.end += block.strides[0];
  }
}

bool Footprint::joinNeighbours() {
  const auto patternOf = [](const Block& block) {
    return std::tie(block.first.variable, block.counts, block.strides);
  };
  std::ranges::sort(blocks_, {}, [](const Block& block) {
    return std::tie(block.first.variable, block.counts, block.strides, block.first.begin);
  });
  std::vector<Block> joined;
  for (Block& block : blocks_) {
    if (!joined.empty() && joined.back().first.end == block.first.begin &&
        patternOf(joined.back()) == patternOf(block)) {
      joined.back().first.end = block.first.end;
    } else {
      joined.push_back(std::move(block));
    }
  }
  blocks_ = std::move(joined);
  bool folded = false;
  for (Block& block : blocks_) folded = block.fold() || folded;
  return folded;
}

void Footprint::sweep(const std::function<void(const ElementRun&)>& visit) && {
  while (joinNeighbours()) {
  }
  // Each block's next run: its variable, its start, the block, and its place in the block.
  using Cursor = std::tuple<program::VariableId, std::int64_t, const Block*, std::int64_t>;
  std::priority_queue<Cursor, std::vector<Cursor>, std::greater<>> cursors;
  for (const Block& block : blocks_)
    cursors.emplace(block.first.variable, block.first.begin, &block, 0);
  while (!cursors.empty()) {
    const auto [variable, begin, block, place] = cursors.top();
    cursors.pop();
    visit({variable, begin, begin + block->first.end - block->first.begin});
    if (place + 1 == elementCount(block->counts)) continue;
    cursors.emplace(variable,
                    block->first.begin + offsetAt(place + 1, block->counts, block->strides), block,
                    place + 1);
  }
}

std::int64_t Footprint::distinctElements() && {
  std::int64_t count = 0;
  std::int64_t counted = 0;
  program::VariableId current = -1;
  std::move(*this).sweep([&](const ElementRun& run) {
    if (std::exchange(current, run.variable) != run.variable) counted = 0;
    count += std::max(run.end, counted) - std::max(run.begin, counted);
    counted = std::max(counted, run.end);
  });
  return count;
}

bool repeatsAnElement(const View& view) {
  if (view.isBroadcast()) return true;
  std::set<program::VariableId> seen;
  const bool plainlyDistinct = std::ranges::all_of(view.pieces(), [&](const Piece& piece) {
    return seen.insert(piece.variable).second && stridesNest(piece.source(view.type()));
  });
  return !plainlyDistinct && distinctElements({&view}) < view.size();
}

bool shareAnElement(const View& a, const View& b) {
  return distinctElements({&a, &b}) < distinctElements({&a}) + distinctElements({&b});
}

}  // namespace abele
