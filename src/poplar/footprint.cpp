#include "poplar/footprint.hpp"

#include <algorithm>
#include <cstdlib>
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
  std::vector<std::tuple<program::VariableId, std::int64_t, std::int64_t>> runs;
  for (const View* view : views) {
    for (const Piece& piece : view->pieces()) {
      forEachRun(piece.source(view->type()), [&](std::int64_t begin, std::int64_t end) {
        runs.emplace_back(piece.variable, begin, end);
      });
    }
  }
  std::ranges::sort(runs);
  std::int64_t count = 0;
  std::int64_t counted = 0;
  program::VariableId current = -1;
  for (const auto& [variable, begin, end] : runs) {
    if (std::exchange(current, variable) != variable) counted = 0;
    count += std::max(end, counted) - std::max(begin, counted);
    counted = std::max(counted, end);
  }
  return count;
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
    std::int64_t begin = starts.offset;
    for (std::int64_t axis = std::ssize(starts.shape), rest = run; axis-- > 0;) {
      begin += rest % starts.shape[axis] * starts.strides[axis];
      rest /= starts.shape[axis];
    }
    visit(begin, begin + length);
  }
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
