#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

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

/// Which of a forward op's tensors a gradient op takes: an input, an output, or an output's
/// gradient.
enum class GradOpInType { In, Out, GradOut };

struct GradInOutMapper {
  /// The gradient op's input, and the forward op's input or output that it is connected to.
  int iGrad;
  int iNonGrad;
  GradOpInType type;
};

class OpSerialiserBase;

/// A node of the graph. What a built-in op computes is in its definition, and a subclass only marks
/// it. A custom operator is a subclass that overrides the last group of methods: see opmanager.hpp.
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
  /// The copy is connected to no tensors.
  Op(const Op& other);
  Op& operator=(const Op&) = delete;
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
  std::string debugName() const { return str(); }
  const Settings& getSettings() const { return settings; }
  Graph& getGraph() const { return *settings.graph; }
  Ir& getIr() const;

  Tensor* inTensor(InIndex index) const { return input->tensor(index); }
  Tensor* outTensor(OutIndex index) const { return output->tensor(index); }
  const TensorId& inId(InIndex index) const { return input->id(index); }
  const TensorId& outId(OutIndex index) const { return output->id(index); }

  bool hasInput(InIndex index) const { return input->hasIndex(index); }
  const TensorInfo& inInfo(InIndex index) const;
  const Shape& inShape(InIndex index) const { return inInfo(index).shape(); }
  int inRank(InIndex index) const { return inInfo(index).rank(); }
  /// Until the op is in a graph, this is where setup() declares an output.
  TensorInfo& outInfo(OutIndex index);
  const TensorInfo& outInfo(OutIndex index) const;
  const Shape& outShape(OutIndex index) const { return outInfo(index).shape(); }
  const std::map<OutIndex, TensorInfo>& declaredOutputs() const { return declaredOutputs_; }

  /// Whether it overwrites that input.
  virtual bool modifiesIndex(InIndex index) const;
  /// Whether it does something besides computing its outputs and modifying its inputs.
  virtual bool hasSideEffect() const;
  virtual std::vector<const Graph*> getCalledGraphs() const { return {}; }
  /// Whether running it never, once or twice makes no difference but to its outputs.
  bool isPure() const;

  template <class T>
  bool isConvertibleTo() const {
    return dynamic_cast<const T*>(this) != nullptr;
  }

  // For custom operators.
  virtual std::unique_ptr<Op> clone() const;
  /// Assigns each outInfo, from the inInfos.
  virtual void setup() {}
  /// The ops that compute the gradients of the inputs. With none, it has no gradient.
  virtual std::vector<std::unique_ptr<Op>> getGradOps() { return {}; }
  /// Of a gradient op: its inputs, and for each output the forward input whose gradient that is.
  virtual const std::vector<GradInOutMapper>& gradInputInfo() const;
  virtual const std::map<int, int>& gradOutToNonGradIn() const;
  /// If so it gets two UINT32s, new for each micro-batch, as input getSeedInIndex().
  virtual bool requiresRandomSeed() const { return false; }
  virtual InIndex getSeedInIndex() const;
  /// Adds to what the serialised IR shows of the op.
  virtual void appendAttributes(OpSerialiserBase& /*serialiser*/) const {}
  /// These serve outlining on an IPU, and have no effect.
  virtual void appendOutlineAttributes(OpSerialiserBase& /*serialiser*/) const {}
  virtual float getSubgraphValue() const { return getLowSubgraphValue(); }
  static constexpr float getHighSubgraphValue() { return 1000; }
  static constexpr float getLowSubgraphValue() { return 0.1F; }

 private:
  std::map<OutIndex, TensorInfo> declaredOutputs_;
};

}  // namespace popart
