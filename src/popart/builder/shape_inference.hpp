#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "abele/onnx_model.hpp"
#include "graph/ir/import.hpp"
#include "popart/ir.hpp"

namespace popart {

/// Works out the types and shapes in a growing graph by importing it, so that a Builder and a
/// session cannot disagree. Of a tensor whose shape it cannot tell, it keeps the reason.
class ShapeInference {
 public:
  /// Gives the inference of the graph around this one that defines a tensor, or null.
  using Outer = std::function<const ShapeInference*(const TensorId&)>;

  /// A mistake in `graph` does not throw: it becomes the reason for an unknown shape.
  ShapeInference(const abele::OnnxGraph& graph, const abele::Opsets& opsets, Outer outer);

  void addInput(const abele::OnnxValue& input);
  void addInitializer(const abele::OnnxInitializer& initializer);
  /// Throws if the node is wrong for its inputs.
  void addNode(const abele::OnnxNode& node, const abele::Opsets& opsets);

  /// Null if it is not known.
  const TensorInfo* find(const TensorId& id) const;
  /// Throws, with the reason, if it is not known.
  const TensorInfo& get(const TensorId& id) const;

 private:
  bool contains(const TensorId& id) const;
  void capture(const TensorId& id);
  std::optional<std::string> obstacleTo(const abele::OnnxNode& node,
                                        const abele::Opsets& opsets) const;
  void addOutputsOfSubgraphs(const abele::OnnxNode& node);
  void giveUp(const abele::OnnxNode& node, const std::string& reason);

  Ir ir_;
  Outer outer_;
  std::map<TensorId, std::string> whyUnknown_;
};

}  // namespace popart
