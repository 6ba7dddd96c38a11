#include <array>
#include <chrono>
#include <cstring>

#include "poplar/CycleCount.hpp"
#include "poplar/emission.hpp"

namespace poplar {
namespace {

using abele::program::View;
using Words = std::array<std::uint32_t, 2>;

/// Writes the time since `start` to a new tensor, or without a valid one the time since an epoch.
Tensor appendReading(Graph& graph, program::Sequence& program, const Tensor& start, unsigned tile,
                     const std::string& name) {
  Tensor result = graph.addVariable(UNSIGNED_INT, {2}, name);
  graph.setTileMapping(result, tile);
  const auto read = [frequency = graph.getTarget().getTileClockFrequency()](
                        abele::HostConnections&, abele::HostInputs inputs,
                        abele::HostOutputs outputs) {
    const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
    auto cycles = static_cast<std::uint64_t>(now.count() * frequency);
    Words words{};
    if (!inputs.empty()) std::memcpy(words.data(), inputs[0], sizeof words);
    cycles -= std::uint64_t{words[1]} << 32 | words[0];
    words = {static_cast<std::uint32_t>(cycles), static_cast<std::uint32_t>(cycles >> 32)};
    std::memcpy(outputs[0], words.data(), sizeof words);
  };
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
