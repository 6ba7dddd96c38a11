#include "popart/onnx/renaming.hpp"

#include <memory>

namespace abele {

std::set<std::string> namesDefinedIn(const OnnxGraph& graph) {
  std::set<std::string> names;
  for (const OnnxValue& input : graph.inputs) names.insert(input.name);
  for (const OnnxInitializer& initializer : graph.initializers) names.insert(initializer.name);
  for (const OnnxNode& node : graph.nodes) names.insert(node.outputs.begin(), node.outputs.end());
  names.erase("");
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

OnnxGraph renamed(OnnxGraph graph, const Renaming& renaming) {
  const auto rename = [&](std::string& name) {
    if (const auto found = renaming.find(name); found != renaming.end()) name = found->second;
  };
  for (OnnxValue& input : graph.inputs) rename(input.name);
  for (OnnxValue& output : graph.outputs) rename(output.name);
  for (OnnxInitializer& initializer : graph.initializers) rename(initializer.name);
  for (OnnxNode& node : graph.nodes) {
    for (std::string& input : node.inputs) rename(input);
    for (std::string& output : node.outputs) rename(output);
    for (auto& [key, attribute] : node.attributes) {
      auto* inner = std::get_if<std::shared_ptr<const OnnxGraph>>(&attribute);
      if (inner == nullptr) continue;
      Renaming captured;
      for (const std::string& name : namesCapturedBy(**inner)) rename(captured[name] = name);
      *inner = std::make_shared<const OnnxGraph>(renamed(**inner, captured));
    }
  }
  return graph;
}

}  // namespace abele
