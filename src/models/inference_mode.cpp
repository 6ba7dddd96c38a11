#include "models/inference_mode.hpp"

#include <set>
#include <utility>

#include "graph/onnx/names.hpp"

namespace abele::models {
namespace {

using Subgraph = std::shared_ptr<const OnnxGraph>;

OnnxGraph inInferenceMode(OnnxGraph graph, std::int64_t opset, const NodeFilter& only) {
  std::set<std::string> reads;
  for (const OnnxNode& node : graph.nodes) {
    reads.insert(node.inputs.begin(), node.inputs.end());
    for (const OnnxGraph* body : node.subgraphs()) reads.merge(namesCapturedBy(*body));
  }
  reads.erase("");
  for (const OnnxValue& output : graph.outputs) reads.insert(output.name);

  for (OnnxNode& node : std::exchange(graph.nodes, {})) {
    for (auto& [name, attribute] : node.attributes) {
      if (auto* subgraph = std::get_if<Subgraph>(&attribute)) {
        *subgraph = std::make_shared<OnnxGraph>(inInferenceMode(**subgraph, opset, only));
      }
    }
    if (only && !only(node)) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    if (opset < 7 && (node.type == "BatchNormalization" || node.type == "Dropout")) {
      node.attributes["is_test"] = std::int64_t{1};
    }
    if (node.type == "Dropout" && node.inputs.size() == 3) node.inputs.pop_back();
    if (node.inputs.size() == 5 &&
        isTrainingBatchNorm(node.type, node.attributes, node.outputs.size())) {
      // Means and variances alternate among the other outputs. Their readers get the running ones.
      for (std::size_t i = 1; i < node.outputs.size(); ++i) {
        if (!reads.contains(node.outputs[i])) continue;
        graph.nodes.push_back({"Identity", {node.inputs[4 - i % 2]}, {node.outputs[i]}});
      }
      node.outputs.resize(1);
      node.attributes.erase("training_mode");
    }
    graph.nodes.push_back(std::move(node));
  }
  return graph;
}

}  // namespace

bool isTrainingBatchNorm(std::string_view type, const Attributes& attributes,
                         std::size_t outputCount) {
  if (type != "BatchNormalization" || outputCount == 0) return false;
  const auto mode = attributes.find("training_mode");
  if (mode == attributes.end()) return outputCount > 1;
  const auto* flag = std::get_if<std::int64_t>(&mode->second);
  return flag != nullptr && *flag != 0;
}

OnnxModel inInferenceMode(OnnxModel model, const NodeFilter& only) {
  if (const auto opset = model.opsets.find(""); opset != model.opsets.end()) {
    model.graph = inInferenceMode(std::move(model.graph), opset->second, only);
  }
  return model;
}

}  // namespace abele::models
