#include "train/final_nodes.hpp"

#include <algorithm>
#include <ranges>

#include "train/fixed_values.hpp"
#include "train/model_edits.hpp"

namespace abele::train {

OnnxNode* producerOf(const std::string& tensor, OnnxGraph& graph) {
  const auto found = std::ranges::find_if(graph.nodes, [&](const OnnxNode& node) {
    return std::ranges::count(node.outputs, tensor) > 0;
  });
  return tensor.empty() || found == graph.nodes.end() ? nullptr : &*found;
}

OnnxNode* sourceOf(std::string tensor, OnnxGraph& graph) {
  for (OnnxNode& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::count(node.outputs, tensor) == 0) continue;
    if (node.inputs.empty() || !onlyConverts(node)) return &node;
    tensor = node.inputs.front();
  }
  return nullptr;
}

bool givesProbabilities(const OnnxNode& node) {
  return node.inputs.size() == 1 && isOneOf(node, {"Softmax", "LogSoftmax", "Sigmoid"});
}

}  // namespace abele::train
