#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "abele/onnx_model.hpp"
#include "popart/operatoridentifier.hpp"
#include "popart/recomputetype.hpp"
#include "popart/tensorindex.hpp"
#include "popart/tensorinfo.hpp"

namespace abele {
struct Operator;
}

namespace popart {

enum class ReductionType { Sum, Mean, NoReduction };

enum class ExecutionContext {
  /// Runs for each micro-batch.
  Normal,
  /// Runs once the gradients of a batch have been accumulated.
  AccumulateOuterFragment,
};

enum class Phase { Forward, Backward, Update };

/// A node of the graph. What it computes is in its definition, and not in a subclass.
class Op {
 public:
  /// What an op passes on to the ops that are made for it: its expansion, gradient or replacement.
  struct Settings {
    Graph* graph = nullptr;
    /// The node's name, which may be empty.
    std::string name;
    /// What errors and profiles call it, such as "node 'fc1' (Gemm)".
    std::string origin;
    /// Of the ops whose inputs are ready, the lowest position runs first, and then the oldest.
    std::int64_t position = 0;
    ExecutionContext executionContext = ExecutionContext::Normal;
    Phase phase = Phase::Forward;
    RecomputeType recomputeType = RecomputeType::Undefined;
    std::optional<VGraphId> vgraphId;
    std::optional<PipelineStage> pipelineStage;
  };

  Op(OperatorIdentifier identifier, Settings inherited);
  virtual ~Op();

  OpId id = 0;
  OperatorIdentifier opid;
  Settings settings;
  std::unique_ptr<TensorIndexMap> input;
  std::unique_ptr<TensorIndexMap> output;
  /// When false, Prune keeps the op although nothing needs it.
  bool pruneable = true;
  abele::Attributes attributes;
  const abele::Operator* definition = nullptr;

  const std::string& name() const { return settings.name; }
  /// For messages.
  std::string str() const;
  Graph& getGraph() const { return *settings.graph; }

  Tensor* inTensor(InIndex index) const { return input->tensor(index); }
  Tensor* outTensor(OutIndex index) const { return output->tensor(index); }
  const TensorId& inId(InIndex index) const { return input->id(index); }
  const TensorId& outId(OutIndex index) const { return output->id(index); }

  template <class T>
  bool isConvertibleTo() const {
    return dynamic_cast<const T*>(this) != nullptr;
  }
};

}  // namespace popart
