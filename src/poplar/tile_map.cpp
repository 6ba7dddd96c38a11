#include "poplar/tile_map.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "poplar/footprint.hpp"

namespace abele {
namespace {

using program::Piece;
using program::View;
using TileFrom = std::map<std::int64_t, std::int64_t>;

// Only offsets matter here.
constexpr DataType anyType = DataType::UINT8;

/// The least and the greatest value of `start + sum(i * loop.*increment)` over the piece.
std::pair<std::int64_t, std::int64_t> extremes(const Piece& piece, std::int64_t start,
                                               std::int64_t Piece::Loop::* increment) {
  std::pair range{start, start};
  for (const Piece::Loop& loop : piece.loops) {
    const std::int64_t reach = (loop.count - 1) * loop.*increment;
    (reach < 0 ? range.first : range.second) += reach;
  }
  return range;
}

/// Calls `visit(part, tile)` on the parts of the piece that the runs cover.
template <class Visit>
void forEachPart(const Piece& piece, const TileRuns& runs, const Visit& visit) {
  const auto [first, last] = extremes(piece, piece.position, &Piece::Loop::step);
  std::vector<Piece> parts;
  for (auto run = std::ranges::upper_bound(runs, first, {}, &TileRun::end);
       run != runs.end() && run->begin <= last; ++run) {
    parts.clear();
    clip(piece, run->begin, run->end, parts);
    for (const Piece& part : parts) visit(part, run->tile);
  }
}

std::int64_t sizeOf(const Piece& piece) { return piece.source(anyType).size(); }

void paint(TileFrom& tileFrom, std::int64_t begin, std::int64_t end, std::int64_t tile) {
  const auto after = tileFrom.emplace(end, std::prev(tileFrom.upper_bound(end))->second).first;
  tileFrom.erase(tileFrom.lower_bound(begin), after);
  tileFrom.emplace_hint(after, begin, tile);
}

void appendRuns(const Piece& piece, std::int64_t tile, TileRuns& runs) {
  forEachRun(piece.destination(0, anyType),
             [&](std::int64_t begin, std::int64_t end) { runs.push_back({begin, end, tile}); });
}

/// Halves the piece until each part lies on one tile.
void lookUp(const TileFrom& tileFrom, const Piece& piece, TileRuns& runs) {
  const auto [lowest, highest] = extremes(piece, piece.offset, &Piece::Loop::stride);
  const auto next = tileFrom.upper_bound(lowest);
  if (next == tileFrom.end() || next->first > highest) {
    appendRuns(piece, std::prev(next)->second, runs);
    return;
  }
  const auto [first, last] = extremes(piece, piece.position, &Piece::Loop::step);
  const std::int64_t middle = (first + last + 1) / 2;
  std::vector<Piece> parts;
  clip(piece, first, middle, parts);
  clip(piece, middle, last + 1, parts);
  for (const Piece& part : parts) lookUp(tileFrom, part, runs);
}

TileRuns sortedAndJoined(TileRuns runs) {
  std::ranges::sort(runs, {}, &TileRun::begin);
  TileRuns joined;
  for (const TileRun& run : runs) {
    if (!joined.empty() && joined.back().tile == run.tile && joined.back().end == run.begin) {
      joined.back().end = run.end;
    } else {
      joined.push_back(run);
    }
  }
  return joined;
}

}  // namespace

void TileMap::addVariable(std::int64_t size, std::int64_t tile) {
  entries_.push_back({size, {{0, tile}}});
}

void TileMap::assign(const View& view, TileRuns runs) {
  std::erase_if(runs, [](const TileRun& run) { return run.tile == TileRun::unmapped; });
  const auto shared = std::make_shared<const TileRuns>(sortedAndJoined(std::move(runs)));
  for (const Piece& piece : view.pieces())
    entries_[piece.variable].pending.push_back({piece, shared});
}

void TileMap::copy(const View& from, const View& to) {
  const auto isRemembered = [&](const Piece& piece) { return lastAssignmentTo(piece) != nullptr; };
  const Axes order = std::ranges::all_of(from.pieces(), isRemembered) ? axisRange(0, from.rank())
                                                                      : from.memoryOrder();
  assign(to.permute(order), runsOf(from.permute(order)));
}

TileRuns TileMap::runsOf(const View& view) {
  TileRuns runs;
  for (const Piece& piece : view.pieces()) {
    if (const Assignment* last = lastAssignmentTo(piece)) {
      forEachPart(piece, *last->runs,
                  [&](const Piece& part, std::int64_t tile) { appendRuns(part, tile, runs); });
    } else {
      settle(entries_[piece.variable]);
      lookUp(entries_[piece.variable].tileFrom, piece, runs);
    }
  }
  return sortedAndJoined(std::move(runs));
}

bool TileMap::isComplete(program::VariableId variable) const {
  const Entry& entry = entries_[variable];
  if (entry.tileFrom.size() == 1 && entry.tileFrom.at(0) != TileRun::unmapped) return true;
  Footprint mapped;
  std::int64_t end = entry.size;
  for (auto run = entry.tileFrom.rbegin(); run != entry.tileFrom.rend(); end = run++->first) {
    if (run->second != TileRun::unmapped) mapped.add(ElementRun{variable, run->first, end});
  }
  for (const Assignment& assignment : entry.pending) {
    forEachPart(assignment.piece, *assignment.runs,
                [&](const Piece& part, std::int64_t) { mapped.add(part); });
  }
  return std::move(mapped).distinctElements() == entry.size;
}

/// The variable's newest assignment, if that gave each element of this very piece one tile.
const TileMap::Assignment* TileMap::lastAssignmentTo(const Piece& piece) const {
  const std::vector<Assignment>& pending = entries_[piece.variable].pending;
  if (pending.empty()) return nullptr;
  const Assignment& last = pending.back();
  if (last.piece.offset != piece.offset || last.piece.position != piece.position ||
      last.piece.loops != piece.loops) {
    return nullptr;
  }
  std::int64_t covered = 0;
  forEachPart(piece, *last.runs, [&](const Piece& part, std::int64_t) { covered += sizeOf(part); });
  return covered == sizeOf(piece) ? &last : nullptr;
}

void TileMap::settle(Entry& entry) {
  for (const Assignment& assignment : std::exchange(entry.pending, {})) {
    forEachPart(assignment.piece, *assignment.runs, [&](const Piece& part, std::int64_t tile) {
      forEachRun(part.source(anyType), [&](std::int64_t begin, std::int64_t end) {
        paint(entry.tileFrom, begin, end, tile);
      });
    });
  }
}

}  // namespace abele
