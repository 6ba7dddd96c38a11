#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "poplar/SyncType.hpp"

namespace poplar {

// A cycle here is measured wall-clock time, in periods of Target::getTileClockFrequency(), so that
// dividing by that frequency gives seconds. It says nothing of what an IPU would take.
// A count is two UNSIGNED_INTs, the low word first.

/// Appends a step that reads the clock.
Tensor cycleStamp(Graph& graph, program::Sequence& program, unsigned tile,
                  SyncType sync = SyncType::INTERNAL, const DebugContext& debugContext = {});

/// Makes `program` time all that it holds so far.
Tensor cycleCount(Graph& graph, program::Sequence& program, unsigned tile,
                  SyncType sync = SyncType::INTERNAL, const DebugContext& debugContext = {});
inline Tensor cycleCount(Graph& graph, program::Sequence& program, unsigned tile,
                         const DebugContext& debugContext) {
  return cycleCount(graph, program, tile, SyncType::INTERNAL, debugContext);
}

}  // namespace poplar
