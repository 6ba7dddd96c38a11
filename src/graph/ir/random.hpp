#pragma once

#include <cstdint>

#include "graph/ir/node.hpp"

namespace abele {

/// The value of the Variable that all random ops read: a seed, and the micro-batches run since.
Array initialRandomState(std::uint64_t seed);

/// FLOATs in [0, 1) that differ by node, micro-batch, replica and element, and depend on nothing
/// else but the seed: the node's "seed" attribute if it has one, and otherwise the session's.
/// A node is known by Ir::nextRandomKey, which this moves on.
Value randomUnits(const Node& node, const Shape& shape);

/// While it lives, the random ops that this thread adds lie in a loop, and draw anew in each turn.
class RandomTurn {
 public:
  explicit RandomTurn(Value number);
  RandomTurn(const RandomTurn&) = delete;
  RandomTurn& operator=(const RandomTurn&) = delete;
  ~RandomTurn();
};

}  // namespace abele
