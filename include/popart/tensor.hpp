#pragma once

#include <string>
#include <vector>

#include "abele/array.hpp"
#include "popart/tensorinfo.hpp"

namespace popart {

enum class TensorType {
  /// Computed by an op: an activation or a gradient.
  ActGrad,
  Const,
  /// Fed by the host for each micro-batch.
  Stream,
  /// Keeps its value between runs: a weight, or the state or a setting of the optimizer.
  Variable,
};

/// An edge of the graph. Only its Graph changes how it is connected.
class Tensor {
 public:
  TensorId id;
  TensorInfo info;

  const std::string& str() const { return id; }
  Graph& getGraph() const { return *graph_; }
  TensorType tensorType() const { return type_; }
  bool hasProducer() const { return producer_ != nullptr; }
  /// Throws if there is none.
  Op* getProducer() const;
  /// An op that takes the tensor twice is listed twice.
  const std::vector<Op*>& getConsumers() const { return consumers_; }

  /// Whether it is a Const, or is computed from nothing else.
  bool isConstant() const { return constant_; }
  /// A Const's value, a Variable's copy on the host, or the value of a constant once it is known.
  abele::Array data;
  /// A Variable that is used element by element with another lies in memory as that one does.
  Tensor* layoutSource = nullptr;

 private:
  friend class Graph;
  friend class Tensors;

  Graph* graph_ = nullptr;
  TensorType type_ = TensorType::ActGrad;
  Op* producer_ = nullptr;
  std::vector<Op*> consumers_;
  bool constant_ = false;
  bool anonymous_ = false;
};

}  // namespace popart
