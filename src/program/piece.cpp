#include "program/piece.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

namespace abele::program {
namespace {

using Loop = Piece::Loop;

std::int64_t reach(const Loop& loop) { return (loop.count - 1) * loop.step; }

std::int64_t lastPosition(const Piece& piece) {
  std::int64_t last = piece.position;
  for (const Loop& loop : piece.loops) last += reach(loop);
  return last;
}

/// Iterations [begin, end) of one loop.
Piece part(Piece piece, std::size_t index, std::int64_t begin, std::int64_t end) {
  Loop& loop = piece.loops[index];
  piece.offset += begin * loop.stride;
  piece.position += begin * loop.step;
  loop.count = end - begin;
  if (loop.count == 1) piece.loops.erase(piece.loops.begin() + index);
  return piece;
}

/// Splits pieces until every loop either moves in whole rows or stays within one.
std::vector<Piece> alignToRows(std::int64_t row, std::vector<Piece> pending) {
  std::vector<Piece> aligned;
  while (!pending.empty()) {
    Piece piece = std::move(pending.back());
    pending.pop_back();

    const auto movesInRow = [row](const Loop& loop) { return loop.step % row != 0; };
    std::int64_t lastColumn = piece.position % row;
    for (const Loop& loop : piece.loops) lastColumn += movesInRow(loop) ? reach(loop) : 0;
    if (lastColumn < row) {
      aligned.push_back(std::move(piece));
      continue;
    }

    const std::size_t index = std::ranges::find_if(piece.loops, movesInRow) - piece.loops.begin();
    const Loop loop = piece.loops[index];
    // After this many iterations the loop is back in the column where it began.
    const std::int64_t period = row / std::gcd(row, loop.step);
    std::int64_t taken = loop.count - loop.count % period;
    if (loop.count >= 2 * period) {
      Piece& periods = pending.emplace_back(piece);
      periods.loops[index].count = period;
      periods.loops.insert(periods.loops.begin() + index,
                           {taken / period, loop.stride * period, loop.step * period});
    } else {
      const std::int64_t room = row - 1 - (lastColumn - reach(loop));
      taken = 1 + std::max<std::int64_t>(room, 0) / loop.step;
      pending.push_back(part(piece, index, 0, taken));
    }
    if (taken < loop.count) pending.push_back(part(std::move(piece), index, taken, loop.count));
  }
  return aligned;
}

/// Extends `first` over `second` if one outer loop, which either may lack, can cover both.
bool tryJoin(Piece& first, const Piece& second) {
  if (first.variable != second.variable || second.position <= lastPosition(first)) return false;
  const std::int64_t distance = second.offset - first.offset;
  const std::int64_t gap = second.position - first.position;
  for (const int firstOuter : {1, 0}) {
    for (const int secondOuter : {1, 0}) {
      if (std::ssize(first.loops) < firstOuter || std::ssize(second.loops) < secondOuter) continue;
      const std::span inner = std::span(second.loops).subspan(secondOuter);
      if (!std::ranges::equal(std::span(first.loops).subspan(firstOuter), inner)) continue;

      const Loop a = firstOuter != 0 ? first.loops[0] : Loop{1, distance, gap};
      const Loop b = secondOuter != 0 ? second.loops[0] : Loop{1, a.stride, a.step};
      if (a.stride != b.stride || a.step != b.step) continue;
      if (distance != a.count * a.stride || gap != a.count * a.step) continue;
      first.loops.assign(inner.begin(), inner.end());
      first.loops.insert(first.loops.begin(), {a.count + b.count, a.stride, a.step});
      normalise(first);
      return true;
    }
  }
  return false;
}

Region walk(const Piece& piece, Region start, std::int64_t Loop::* increment) {
  for (const Loop& loop : piece.loops) {
    start.shape.push_back(loop.count);
    start.strides.push_back(loop.*increment);
  }
  return start;
}

}  // namespace

Region Piece::source(DataType type) const {
  return walk(*this, {variable, type, offset}, &Loop::stride);
}

Region Piece::destination(VariableId copy, DataType type) const {
  return walk(*this, {copy, type, position}, &Loop::step);
}

void normalise(Piece& piece) {
  std::vector<Loop>& loops = piece.loops;
  std::erase_if(loops, [](const Loop& loop) { return loop.count == 1; });
  for (Loop& loop : loops) {
    if (loop.step > 0) continue;
    piece.offset += (loop.count - 1) * loop.stride;
    piece.position += reach(loop);
    loop = {loop.count, -loop.stride, -loop.step};
  }
  std::ranges::sort(loops, std::greater(), &Loop::step);
  for (std::size_t i = loops.size(); i-- > 1;) {
    const Loop inner = loops[i];
    Loop& outer = loops[i - 1];
    if (outer.step == inner.count * inner.step && outer.stride == inner.count * inner.stride) {
      outer = {outer.count * inner.count, inner.stride, inner.step};
      loops.erase(loops.begin() + i);
    }
  }
}

void simplify(std::vector<Piece>& pieces) {
  for (Piece& piece : pieces) normalise(piece);
  if (pieces.size() < 2) return;
  std::ranges::sort(pieces, {}, &Piece::position);
  std::vector<Piece> joined;
  for (Piece& piece : pieces) {
    joined.push_back(std::move(piece));
    while (joined.size() > 1 && tryJoin(joined[joined.size() - 2], joined.back()))
      joined.pop_back();
  }
  pieces = std::move(joined);
}

std::vector<Piece> alignTo(const Shape& shape, const Piece& piece) {
  std::vector<Piece> pieces{piece};
  std::int64_t row = 1;
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    row *= shape[axis];
    if (shape[axis] > 1) pieces = alignToRows(row, std::move(pieces));
  }
  return pieces;
}

std::size_t axisOf(const Loop& loop, const Shape& rowMajor) {
  std::size_t axis = 0;
  while (rowMajor[axis] > loop.step) ++axis;
  return axis;
}

void reposition(Piece& piece, const Shape& rowMajor, std::int64_t base, const Shape& steps) {
  std::int64_t rest = std::exchange(piece.position, base);
  for (std::size_t axis = 0; axis < rowMajor.size(); ++axis) {
    piece.position += rest / rowMajor[axis] * steps[axis];
    rest %= rowMajor[axis];
  }
  for (Loop& loop : piece.loops) {
    const std::size_t axis = axisOf(loop, rowMajor);
    loop.step = loop.step / rowMajor[axis] * steps[axis];
  }
}

void clip(const Piece& piece, std::int64_t begin, std::int64_t end, std::vector<Piece>& parts) {
  const std::int64_t last = lastPosition(piece);
  if (last < begin || piece.position >= end) return;
  if (piece.position >= begin && last < end) {
    parts.push_back(piece);
    return;
  }
  // The outer loop has a run of iterations wholly inside, and at most one cut at either side.
  const Loop outer = piece.loops[0];
  const auto iterationsBelow = [&](std::int64_t limit, std::int64_t from) {
    return std::min(ceilDiv(std::max<std::int64_t>(limit - from, 0), outer.step), outer.count);
  };
  const std::int64_t low = iterationsBelow(begin, piece.position);
  const std::int64_t high = iterationsBelow(end, last - reach(outer));
  if (low > 0) clip(part(piece, 0, low - 1, low), begin, end, parts);
  if (low < high) parts.push_back(part(piece, 0, low, high));
  if (low <= high && high < outer.count) clip(part(piece, 0, high, high + 1), begin, end, parts);
}

}  // namespace abele::program
