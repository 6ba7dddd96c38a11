#include "train/stored_tensors.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "graph/onnx/names.hpp"
#include "train/model_edits.hpp"

namespace abele::train {

std::optional<StoredTensor> findStored(const std::string& tensor, const OnnxGraph& graph) {
  StoredTensor stored{.name = tensor};
  // Nodes come after those that they read from, so one pass backwards follows the chain.
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend() && !stored.value; ++node) {
    if (std::ranges::count(node->outputs, stored.name) == 0) continue;
    if (node->type == "Constant") {
      stored.value = valueHeldBy(*node);
    } else if (node->inputs.size() == 1 && isOneOf(*node, {"Identity", "Transpose"})) {
      stored.transposed ^= node->type == "Transpose" &&
                           !std::ranges::is_sorted(attributeOr(*node, "perm", Shape{1, 0}));
      stored.name = node->inputs.front();
    }
  }
  const auto found = std::ranges::find(graph.initializers, stored.name, &OnnxInitializer::name);
  if (found != graph.initializers.end()) stored.value = found->value;
  if (!stored.value || (stored.transposed && stored.value.shape().size() != 2)) return std::nullopt;
  return stored;
}

std::map<std::string, std::int64_t> readsIn(const OnnxGraph& graph) {
  std::map<std::string, std::int64_t> reads;
  for (const OnnxValue& output : graph.outputs) ++reads[output.name];
  for (const OnnxNode& node : graph.nodes) {
    for (const std::string& input : node.inputs) ++reads[input];
    for (const OnnxGraph* inner : node.subgraphs()) {
      for (const std::string& name : namesCapturedBy(*inner)) ++reads[name];
    }
  }
  return reads;
}

void dropIfUnread(const std::string& tensor, OnnxGraph& graph) {
  std::map<std::string, std::int64_t> reads = readsIn(graph);
  if (tensor.empty() || reads[tensor] > 0) return;
  std::set<std::string> dropped{tensor};
  // Nodes come after those that they read from, so one pass backwards finds all.
  std::vector<OnnxNode> nodes = std::exchange(graph.nodes, {});
  for (OnnxNode& node : std::views::reverse(nodes)) {
    if (node.outputs.size() != 1 || !dropped.contains(node.outputs.front())) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    for (const std::string& input : node.inputs) {
      if (--reads[input] == 0 && !input.empty()) dropped.insert(input);
    }
  }
  std::ranges::reverse(graph.nodes);
  std::set<std::string> stored;
  std::erase_if(graph.initializers, [&](const OnnxInitializer& each) {
    if (dropped.contains(each.name)) stored.insert(each.name);
    return stored.contains(each.name);
  });
  std::erase_if(graph.inputs, [&](const OnnxValue& input) { return stored.contains(input.name); });
}

std::string unusedName(const std::string& wanted, const OnnxGraph& graph) {
  const std::set<std::string> taken = namesDefinedIn(graph);
  std::string name = wanted;
  for (int n = 1; taken.contains(name); ++n) name = fmt::format("{}.{}", wanted, n);
  return name;
}

}  // namespace abele::train
