#include "graph/onnx/names.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace abele {

std::set<std::string> namesDefinedIn(const OnnxGraph& graph) {
  std::set<std::string> names;
  for (const OnnxValue& input : graph.inputs) names.insert(input.name);
  for (const OnnxInitializer& initializer : graph.initializers) names.insert(initializer.name);
  for (const OnnxNode& node : graph.nodes) names.insert(node.outputs.begin(), node.outputs.end());
  names.erase("");
  return names;
}

std::set<std::string> namesDefinedWithin(const OnnxGraph& graph) {
  std::set<std::string> names = namesDefinedIn(graph);
  for (const OnnxNode& node : graph.nodes) {
    for (const OnnxGraph* subgraph : node.subgraphs()) names.merge(namesDefinedWithin(*subgraph));
  }
  return names;
}

std::set<std::string> namesCapturedBy(const OnnxGraph& graph) {
  std::set<std::string> names;
  for (const OnnxValue& output : graph.outputs) names.insert(output.name);
  for (const OnnxNode& node : graph.nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    for (const OnnxGraph* subgraph : node.subgraphs()) names.merge(namesCapturedBy(*subgraph));
  }
  for (const std::string& own : namesDefinedIn(graph)) names.erase(own);
  names.erase("");
  return names;
}

std::string toString(const std::vector<OnnxDimension>& shape) {
  std::vector<std::string> parts;
  parts.reserve(shape.size());
  for (const auto& [size, symbol] : shape) {
    parts.push_back(size ? std::to_string(*size) : symbol.empty() ? "?" : symbol);
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

std::vector<std::string> outputNames(const OnnxModel& model) {
  std::vector<std::string> names(model.graph.outputs.size());
  std::ranges::transform(model.graph.outputs, names.begin(), &OnnxValue::name);
  return names;
}

}  // namespace abele
