// Loops, for operators to be written in. A body is compiled once, however often it runs.

#pragma once

#include <cstdint>
#include <functional>
#include <limits>

#include "graph/ir/value.hpp"

namespace abele {

/// The most turns of any loop whose count is fixed.
inline constexpr std::int64_t mostTurns = std::numeric_limits<unsigned>::max();
/// A loop that data ends has room to collect as many turns as it may take, up to this number. Past
/// that its limit is taken to mean none, and it has room for what fits in the bytes below.
inline constexpr std::int64_t mostCollectedTurns = 1 << 20;
inline constexpr std::int64_t fewestCollectedTurns = 64;
inline constexpr std::int64_t bytesForUncountedTurns = 1 << 28;

/// How often a body runs, unless it stops itself sooner.
struct Turns {
  static constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

  std::int64_t most = unlimited;
  /// One INT64, which is no greater. If there is none, it is `most`.
  Value count = {};
  /// The turns are then numbered from count - 1 down to 0.
  bool backwards = false;
};

/// What one turn gives.
struct Turn {
  /// For the next turn, in the types and shapes that this one got.
  Values carried = {};
  Values collected = {};
  /// One BOOL, or none. If it is false, this turn is the last.
  Value goesOn = {};
};

struct Looped {
  /// One INT64: the turns that ran.
  Value count;
  Values carried;
  /// With a new first axis, by the turns' numbers. Entries from `count` on mean nothing.
  Values collected;
};

/// `number` is one INT64. The body may read any value of the graph.
using LoopBody = std::function<Turn(Value number, const Values& carried)>;

/// Calls `body` once, and makes a loop of the ops that it adds. Those that would do the same in
/// each turn stay outside, unless the loop might not run. A result that depends on constants alone
/// is a constant. If this throws, the graph does what it did before.
Looped loop(Graph& graph, const Turns& turns, const Values& initial, const LoopBody& body);

/// A BOOL that `isKnown`, and without which the condition does not hold. None if there is none.
/// PyTorch writes a `for` with a `break` as a condition on a counter, and on data.
Value knownPartOf(Value condition, const std::function<bool(Value)>& isKnown);

/// Entry `number` along an axis, without that axis.
Value entryOf(Value sequence, Value number, std::int64_t axis = 0);

}  // namespace abele
