// What the transforms that cut the forward pass into parts share.

#pragma once

#include <cstdint>
#include <vector>

#include "graph/ir/stages.hpp"

namespace abele {

using Ops = std::vector<Op*>;

inline bool isForward(const Op* op) {
  return op->settings.phase == popart::Phase::Forward && runsEachMicroBatch(op);
}

/// The forward ops in the order of their nodes, less those that give constants.
std::vector<Op*> forwardOps(const Graph& graph);

/// Whether any op is marked Recompute.
bool recomputes(const Graph& graph);

/// What the value is a view of, or none.
Value viewedBy(Value value);
/// The tensor whose memory the value lies in: itself, unless it is a view.
Value baseOf(Value value);

/// A tensor with memory of its own, and the places in a list of ops where it is made and last read.
struct Life {
  Value tensor;
  std::size_t first;
  std::size_t last;
};

/// Of the tensors that the ops make. Reading a view reads its base.
std::vector<Life> livesIn(const std::vector<Op*>& ops);

/// Entry i holds the bytes that are made before op i, and read by it or by a later one.
/// There is one more entry than ops.
std::vector<std::int64_t> bytesAcrossCuts(const std::vector<Op*>& ops);

/// Adds an op that computes the same from the same inputs.
Op* duplicate(const Op& op, Op::Settings settings);

/// The output of `copy` that stands for this output of the op that it duplicates.
Value counterpart(Value output, const Op& copy);

}  // namespace abele
