#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "program/view.hpp"

namespace abele {

/// Elements [begin, end) of a view, in row-major order, are on `tile`.
struct TileRun {
  static constexpr std::int64_t unmapped = -1;

  std::int64_t begin;
  std::int64_t end;
  std::int64_t tile;
};

/// Ascending, and without overlap.
using TileRuns = std::vector<TileRun>;

/// Which tile each element of each variable is on.
///
/// A mapping is kept in terms of the view that it was given for, since a few runs of a permuted
/// view can be very many in its variable. It is translated only if another view is asked about.
class TileMap {
 public:
  /// Adds the next variable, all on one tile or unmapped.
  void addVariable(std::int64_t size, std::int64_t tile);

  void assign(const program::View& view, TileRuns runs);
  /// Gives `to` the mapping of `from`, which has the same shape.
  void copy(const program::View& from, const program::View& to);

  /// Covers the whole view, with unmapped runs where need be.
  TileRuns runsOf(const program::View& view);
  /// Whether every element has a tile.
  bool isComplete(program::VariableId variable) const;

 private:
  struct Assignment {
    program::Piece piece;
    std::shared_ptr<const TileRuns> runs;
  };

  struct Entry {
    std::int64_t size;
    /// The tile of the elements from each offset to the next.
    std::map<std::int64_t, std::int64_t> tileFrom;
    /// Newer than `tileFrom`, oldest first.
    std::vector<Assignment> pending;
  };

  const Assignment* lastAssignmentTo(const program::Piece& piece) const;
  static void settle(Entry& entry);

  std::vector<Entry> entries_;
};

}  // namespace abele
