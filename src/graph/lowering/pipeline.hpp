#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "graph/ir/op_lowering.hpp"
#include "popart/ir.hpp"

namespace abele {

/// Joins the programs of the stages into a loop, in whose cycle c stage p runs micro-batch c - p.
///
/// A tensor that later stages read goes into a ring on each virtual graph that has such a stage,
/// with an entry for each micro-batch in flight. A stage writes its own virtual graph's rings at
/// once, and the others' at the end of the cycle, when no stage is running.
///
/// Stages are lowered in ascending order: restoreInputs for each op, and then endStage.
class Pipeline {
 public:
  Pipeline(const popart::Ir& ir, poplar::Graph& graph, GraphLowering& lowering);

  popart::PipelineStage stageCount() const { return std::ssize(stages_); }

  /// Binds the inputs that earlier stages made to their values for this stage's micro-batch.
  void restoreInputs(const Op& op, poplar::program::Sequence& program);
  /// Takes the stage's program, and stashes those of the tensors it `made` that later stages read.
  void endStage(popart::PipelineStage stage, poplar::program::Sequence program, const Values& made);

  /// Fills the pipeline, and drains it once this many micro-batches have entered.
  poplar::program::Program loop(std::int64_t microBatches) const;

 private:
  using Ring = std::vector<poplar::Tensor>;

  struct Stage {
    popart::VGraphId virtualGraph = 0;
    poplar::program::Sequence program;
    /// The copies to other virtual graphs.
    poplar::program::Sequence handOver;
  };

  void stash(Value tensor, popart::PipelineStage stage);
  /// Runs the choice for the entry of a ring that holds the stage's micro-batch.
  poplar::program::Program byEntry(popart::PipelineStage stage,
                                   const std::vector<poplar::program::Program>& choices) const;

  poplar::Graph& graph_;
  GraphLowering& lowering_;
  std::vector<Stage> stages_;
  poplar::Tensor cycle_;
  std::map<std::pair<const popart::Tensor*, popart::VGraphId>, Ring> rings_;
  /// By the stage that is being lowered.
  std::set<const popart::Tensor*> restored_;
};

}  // namespace abele
