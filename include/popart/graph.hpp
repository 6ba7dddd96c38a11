#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "popart/op.hpp"
#include "popart/tensors.hpp"

namespace popart {

/// For an op, the ops that must run before it.
using OpsBeforeKey = std::map<Op*, std::vector<Op*>>;

/// Ops and the tensors between them. Each tensor is written once, except for Variables: an op that
/// modifies one runs after all that read it in the same execution context.
class Graph {
 public:
  using Ops = std::map<OpId, std::unique_ptr<Op>>;

  explicit Graph(Ir& ir, std::string name = {});
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  /// Empty for the main graph.
  const std::string& name() const { return name_; }
  Ir& getIr() const { return ir_; }
  const Ops& getOps() const { return ops_; }
  const Tensors& getTensors() const { return tensors_; }
  Tensor* getTensor(const TensorId& id) const { return tensors_.get(id); }

  /// A tensor that no op produces. With an empty id it is anonymous: it has a made-up name.
  Tensor* addTensor(const TensorId& id, TensorType type, TensorInfo info, abele::Array data = {});
  /// Connects the op to the inputs that it lists, and gives it an anonymous output for each info.
  Op* addOp(std::unique_ptr<Op> op, const std::vector<TensorInfo>& infos);
  /// Gives an op of the graph one more output.
  Tensor* addOutput(Op* op, const TensorInfo& info);
  /// Removes the op and its outputs, which must have no consumers.
  void eraseOp(Op* op);
  void eraseTensor(Tensor* tensor);

  static bool isAnonymous(const Tensor* tensor) { return tensor->anonymous_; }
  /// With an empty id it becomes anonymous.
  void rename(Tensor* tensor, const TensorId& id);
  void setInput(Op* op, InIndex index, Tensor* tensor);

  /// What new ops start with.
  Op::Settings currentSettings;
  /// What the schedule keeps to, besides the flow of data. It keeps no op from being pruned.
  OpsBeforeKey constraints;
  /// Of a subgraph: what a call's inputs and outputs stand for.
  std::vector<Tensor*> inputs;
  std::vector<Tensor*> outputs;

 private:
  Ir& ir_;
  std::string name_;
  Ops ops_;
  Tensors tensors_;
  OpId nextOpId_ = 100;
};

}  // namespace popart
