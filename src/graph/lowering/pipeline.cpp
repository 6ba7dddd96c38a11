#include "graph/lowering/pipeline.hpp"

#include <algorithm>

#include "graph/ir/stages.hpp"
#include "popart/tensornames.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Zero.hpp"

namespace abele {
namespace {

namespace expr = popops::expr;
using popart::PipelineStage;
using poplar::program::Copy;
using poplar::program::If;
using poplar::program::Program;
using poplar::program::Repeat;
using poplar::program::Sequence;
using poplar::program::Switch;

constexpr const char* stepName = "the pipeline";

/// In the same layout, so that its readers use the same kernels and give the same bits.
poplar::Tensor variableLike(poplar::Graph& graph, const poplar::Tensor& model,
                            const std::string& name) {
  const program::View& view = viewOf(model);
  return addVariable(graph, view.type(), view.shape(), view.memoryOrder(), name);
}

}  // namespace

Pipeline::Pipeline(const popart::Ir& ir, poplar::Graph& graph, GraphLowering& lowering)
    : graph_(graph),
      lowering_(lowering),
      stages_(1),
      cycle_(addVariable(graph, DataType::INT64, {}, {}, stepName)) {
  for (const auto& [id, op] : ir.getMainGraphOps()) {
    if (!runsEachMicroBatch(op.get())) continue;
    stages_.resize(std::max(stageCount(), stageOf(*op) + 1));
    stages_[stageOf(*op)].virtualGraph = op->settings.vgraphId.value_or(0);
  }
}

void Pipeline::restoreInputs(const Op& op, Sequence& program) {
  if (rings_.empty()) return;
  for (const Value input : op.input->tensors()) {
    const auto found = rings_.find({input.get(), stages_[stageOf(op)].virtualGraph});
    if (found == rings_.end() || !restored_.insert(input.get()).second) continue;
    const Ring& ring = found->second;
    if (ring.size() == 1) {
      lowering_.bind(input, ring[0]);
      continue;
    }
    const std::string name = popart::reservedRestoredPrefix() + input->id;
    const poplar::Tensor restored = variableLike(graph_, ring[0], name);
    std::vector<Program> copies;
    for (const poplar::Tensor& entry : ring) copies.push_back(Copy(entry, restored, false, name));
    program.add(byEntry(stageOf(op), copies));
    lowering_.bind(input, restored);
  }
}

void Pipeline::endStage(PipelineStage stage, Sequence program, const Values& made) {
  stages_[stage].program = std::move(program);
  if (stage + 1 == stageCount()) return;
  for (const Value tensor : made) stash(tensor, stage);
  restored_.clear();
}

void Pipeline::stash(Value tensor, PipelineStage stage) {
  std::map<popart::VGraphId, PipelineStage> lastReaders;
  for (const Op* reader : tensor->getConsumers()) {
    if (!runsEachMicroBatch(reader) || stageOf(*reader) == stage) continue;
    PipelineStage& last = lastReaders[stages_[stageOf(*reader)].virtualGraph];
    last = std::max(last, stageOf(*reader));
  }

  Stage& writer = stages_[stage];
  const std::string name = popart::reservedStashedPrefix() + tensor->id;
  for (const auto& [virtualGraph, last] : lastReaders) {
    const poplar::Tensor source = lowering_.tensorFor(tensor);
    // At the end of a cycle the oldest entry has been read, and during the cycle it has not.
    const bool isLocal = virtualGraph == writer.virtualGraph;
    Ring& ring = rings_[{tensor.get(), virtualGraph}];
    ring.resize(last - stage + (isLocal ? 1 : 0));
    std::vector<Program> copies;
    for (poplar::Tensor& entry : ring) {
      entry = variableLike(graph_, source, name);
      copies.push_back(Copy(source, entry, false, name));
    }
    (isLocal ? writer.program : writer.handOver).add(byEntry(stage, copies));
  }
}

Program Pipeline::byEntry(PipelineStage stage, const std::vector<Program>& choices) const {
  if (choices.size() == 1) return choices[0];
  Sequence program;
  const poplar::Tensor entry = popops::map(graph_, expr::Rem(expr::_1 - stage, std::ssize(choices)),
                                           {cycle_}, program, stepName);
  Switch::Cases cases;
  for (std::int32_t i = 1; i < std::ssize(choices); ++i) cases.emplace_back(i, choices[i]);
  program.add(Switch(entry, cases, choices[0], stepName));
  return program;
}

Program Pipeline::loop(std::int64_t microBatches) const {
  if (stages_.size() == 1) return Repeat(microBatches, stages_[0].program);

  Sequence cycle;
  std::map<popart::VGraphId, Sequence> byVirtualGraph;
  Sequence handOvers;
  for (PipelineStage p = 0; p < stageCount(); ++p) {
    const poplar::Tensor hasMicroBatch =
        popops::map(graph_, expr::And(expr::Gte(expr::_1, p), expr::Lt(expr::_1, p + microBatches)),
                    {cycle_}, cycle, stepName);
    const Stage& stage = stages_[p];
    byVirtualGraph[stage.virtualGraph].add(If(hasMicroBatch, stage.program, Sequence(), stepName));
    handOvers.add(If(hasMicroBatch, stage.handOver, Sequence(), stepName));
  }
  std::vector<Program> shares;
  shares.reserve(byVirtualGraph.size());
  for (const auto& [id, program] : byVirtualGraph) shares.push_back(program);
  cycle.add(inParallel(std::move(shares)));
  cycle.add(handOvers);
  popops::mapInPlace(graph_, expr::_1 + 1, {cycle_}, cycle, stepName);

  Sequence program;
  popops::zero(graph_, cycle_, program, stepName);
  program.add(Repeat(microBatches + stageCount() - 1, cycle));
  return program;
}

}  // namespace abele
