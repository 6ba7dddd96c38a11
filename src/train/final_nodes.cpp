#include "train/final_nodes.hpp"

#include <algorithm>
#include <array>

namespace abele::train {
namespace {

bool onlyMoves(const OnnxNode& node) {
  constexpr auto types = std::to_array<std::string_view>(
      {"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"});
  return !node.inputs.empty() && std::ranges::count(types, node.type) > 0;
}

}  // namespace

OnnxNode* producerOf(const std::string& tensor, OnnxGraph& graph) {
  const auto found = std::ranges::find_if(graph.nodes, [&](const OnnxNode& node) {
    return std::ranges::count(node.outputs, tensor) > 0;
  });
  return tensor.empty() || found == graph.nodes.end() ? nullptr : &*found;
}

std::vector<OnnxNode*> pathTo(const std::string& tensor, OnnxGraph& graph) {
  std::vector<OnnxNode*> path;
  // The count ends the walk even if the graph has a cycle.
  for (OnnxNode* node = producerOf(tensor, graph);
       node != nullptr && path.size() < graph.nodes.size();) {
    path.push_back(node);
    node = onlyMoves(*node) ? producerOf(node->inputs.front(), graph) : nullptr;
  }
  return path;
}

OnnxNode* sourceOf(const std::string& tensor, OnnxGraph& graph) {
  const std::vector<OnnxNode*> path = pathTo(tensor, graph);
  return path.empty() || onlyMoves(*path.back()) ? nullptr : path.back();
}

bool givesProbabilities(const OnnxNode& node) {
  return node.inputs.size() == 1 &&
         (node.type == "Softmax" || node.type == "LogSoftmax" || node.type == "Sigmoid");
}

}  // namespace abele::train
