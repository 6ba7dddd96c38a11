// Where and when things happen in a pipeline. Without one, all is in stage 0.

#pragma once

#include "graph/ir/value.hpp"

namespace abele {

inline bool runsEachMicroBatch(const Op* op) {
  return op->settings.executionContext == popart::ExecutionContext::Normal;
}

inline popart::PipelineStage stageOf(const Op& op) { return op.settings.pipelineStage.value_or(0); }

/// The op that changes the Variable for each micro-batch, or null.
Op* modifierOf(Value variable);

/// The stage that gives the tensor its value. An input is fed in the first stage that reads it.
popart::PipelineStage stageOf(Value tensor);

}  // namespace abele
