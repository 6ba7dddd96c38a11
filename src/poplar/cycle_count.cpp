#include "poplar/CycleCount.hpp"
#include "poplar/emission.hpp"

namespace poplar {
namespace {

using abele::program::View;

/// Writes the time since `start` to a new tensor, or without a valid one the time since an epoch.
Tensor appendReading(Graph& graph, program::Sequence& program, const Tensor& start, unsigned tile,
                     const std::string& name) {
  Tensor result = graph.addVariable(UNSIGNED_INT, {2}, name);
  graph.setTileMapping(result, tile);
  const abele::host::ReadClock read{graph.getTarget().getTileClockFrequency()};
  program.add(abele::programOf([=](abele::program::Builder& builder, abele::Emitter& emitter) {
    std::vector<View> inputs;
    if (start.valid()) inputs.push_back(emitter.view(start, name));
    builder.hostCall(emitter.add(read), inputs, {emitter.view(result, name)}, name);
  }));
  return result;
}

}  // namespace

Tensor cycleStamp(Graph& graph, program::Sequence& program, unsigned tile, SyncType /*sync*/,
                  const DebugContext& debugContext) {
  return appendReading(graph, program, {}, tile, abele::stepName(debugContext, "cycleStamp"));
}

Tensor cycleCount(Graph& graph, program::Sequence& program, unsigned tile, SyncType /*sync*/,
                  const DebugContext& debugContext) {
  const std::string name = abele::stepName(debugContext, "cycleCount");
  program::Sequence timed;
  const Tensor start = appendReading(graph, timed, {}, tile, name);
  timed.add(program);
  Tensor count = appendReading(graph, timed, start, tile, name);
  program = timed;
  return count;
}

}  // namespace poplar
