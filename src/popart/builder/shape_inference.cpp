#include "popart/builder/shape_inference.hpp"

#include "core/error.hpp"
#include "graph/ir/extent.hpp"
#include "graph/ir/operator.hpp"

namespace popart {
namespace {

using abele::OnnxGraph;
using abele::OnnxNode;
using abele::OnnxValue;

std::optional<TensorInfo> statedInfo(const OnnxValue& value) {
  if (value.type == DataType::UNDEFINED || !value.shape) return std::nullopt;
  Shape shape;
  for (const abele::OnnxDimension& dimension : *value.shape) {
    if (!dimension.size) return std::nullopt;
    shape.push_back(*dimension.size);
  }
  return TensorInfo(value.type, shape);
}

}  // namespace

ShapeInference::ShapeInference(const OnnxGraph& graph, const abele::Opsets& opsets, Outer outer)
    : outer_(std::move(outer)) {
  for (const abele::OnnxInitializer& initializer : graph.initializers) addInitializer(initializer);
  for (const OnnxValue& input : graph.fedInputs()) addInput(input);
  for (const OnnxNode& node : graph.nodes) {
    try {
      addNode(node, opsets);
    } catch (const error& mistake) {
      giveUp(node, mistake.what());
    }
  }
}

void ShapeInference::addInput(const OnnxValue& input) {
  if (outer_(input.name) != nullptr) {
    capture(input.name);
  } else if (const std::optional<TensorInfo> info = statedInfo(input)) {
    ir_.getMainGraph().addTensor(input.name, TensorType::Stream, *info);
  } else {
    whyUnknown_[input.name] = fmt::format("input '{}' has no fixed type and shape", input.name);
  }
}

void ShapeInference::addInitializer(const abele::OnnxInitializer& initializer) {
  if (initializer.value) {
    // As a constant, it can be the scales of a Resize, which inference sessions allow.
    abele::importInitializer(ir_.getMainGraph(), initializer, false);
  } else {
    whyUnknown_[initializer.name] = fmt::format("Abele lacks the type of '{}'", initializer.name);
  }
}

void ShapeInference::addNode(const OnnxNode& node, const abele::Opsets& opsets) {
  for (const TensorId& input : node.inputs) capture(input);
  if (node.type == "Call" || node.type == "If") {
    addOutputsOfSubgraphs(node);
  } else if (const std::optional<std::string> obstacle = obstacleTo(node, opsets)) {
    giveUp(node, *obstacle);
  } else {
    abele::importNode(ir_.getMainGraph(), node, opsets);
    for (const TensorId& output : node.outputs) {
      if (abele::extentOf(ir_.getMainGraphTensors().find(output)))
        whyUnknown_[output] = fmt::format("the size of '{}' depends on data", output);
    }
  }
}

const TensorInfo* ShapeInference::find(const TensorId& id) const {
  const Tensor* tensor = ir_.getMainGraphTensors().find(id);
  return tensor != nullptr && !whyUnknown_.contains(id) ? &tensor->info : nullptr;
}

const TensorInfo& ShapeInference::get(const TensorId& id) const {
  if (const TensorInfo* info = find(id)) return *info;
  abele::fail("the type and shape of '{}' are not known, because {}", id, whyUnknown_.at(id));
}

bool ShapeInference::contains(const TensorId& id) const {
  return ir_.containsTensor(id) || whyUnknown_.contains(id);
}

void ShapeInference::capture(const TensorId& id) {
  const ShapeInference* owner = contains(id) ? nullptr : outer_(id);
  if (owner == nullptr) return;
  if (owner->find(id) != nullptr) {
    const Tensor* tensor = owner->ir_.getTensor(id);
    ir_.getMainGraph().addTensor(id, tensor->data ? TensorType::Const : TensorType::Stream,
                                 tensor->info, tensor->data);
  } else {
    whyUnknown_[id] = owner->whyUnknown_.at(id);
  }
}

/// What keeps a node from being imported although it may be right.
std::optional<std::string> ShapeInference::obstacleTo(const OnnxNode& node,
                                                      const abele::Opsets& opsets) const {
  for (const TensorId& input : node.inputs) {
    if (whyUnknown_.contains(input)) return whyUnknown_.at(input);
  }
  const abele::Operator* definition = abele::findOperator(node, opsets);
  if (definition == nullptr) return fmt::format("Abele does not have the operator {}", node.type);
  for (const auto& [index, role, mayBeData] : definition->staticInputs) {
    if (index >= node.inputs.size() || !ir_.containsTensor(node.inputs[index])) continue;
    if (ir_.getTensor(node.inputs[index])->isConstant()) continue;
    return fmt::format("'{}', the {} of a {}, is not a constant", node.inputs[index], role,
                       node.type);
  }
  return std::nullopt;
}

/// The subgraphs' own builders have done the work, and have written it into their outputs.
void ShapeInference::addOutputsOfSubgraphs(const OnnxNode& node) {
  const std::vector<const OnnxGraph*> graphs = node.subgraphs();
  for (const OnnxGraph* graph : graphs) {
    abele::require(graph->outputs.size() == node.outputs.size(),
                   "the {} node that makes {} runs graph '{}', which has {} outputs", node.type,
                   node.outputs, graph->name, graph->outputs.size());
  }
  for (std::size_t i = 0; i < node.outputs.size() && !graphs.empty(); ++i) {
    const std::optional<TensorInfo> info = statedInfo(graphs.front()->outputs[i]);
    if (info && info == statedInfo(graphs.back()->outputs[i]) && !node.outputs[i].empty()) {
      ir_.getMainGraph().addTensor(node.outputs[i], TensorType::Stream, *info);
    }
  }
  giveUp(node, fmt::format("a {} node's graphs do not give one shape for an output", node.type));
}

void ShapeInference::giveUp(const OnnxNode& node, const std::string& reason) {
  for (const TensorId& output : node.outputs) {
    if (!output.empty() && !contains(output)) whyUnknown_[output] = reason;
  }
}

}  // namespace popart
