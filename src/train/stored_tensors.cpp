#include "train/stored_tensors.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.hpp"
#include "popart/onnx/renaming.hpp"
#include "train/final_nodes.hpp"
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

std::int64_t countReads(const std::string& tensor, const OnnxGraph& graph) {
  std::int64_t reads = std::ranges::count(graph.outputs, tensor, &OnnxValue::name);
  for (const OnnxNode& node : graph.nodes) {
    reads += std::ranges::count(node.inputs, tensor);
    for (const OnnxGraph* inner : node.subgraphs()) reads += namesCapturedBy(*inner).count(tensor);
  }
  return reads;
}

void dropIfUnread(const std::string& tensor, OnnxGraph& graph) {
  if (countReads(tensor, graph) > 0) return;
  const auto isIt = [&](const auto& value) { return value.name == tensor; };
  if (std::erase_if(graph.initializers, isIt) > 0) std::erase_if(graph.inputs, isIt);
  const OnnxNode* producer = producerOf(tensor, graph);
  if (producer == nullptr || producer->outputs.size() > 1) return;
  const std::vector<std::string> inputs = producer->inputs;
  graph.nodes.erase(graph.nodes.begin() + (producer - graph.nodes.data()));
  for (const std::string& input : inputs) dropIfUnread(input, graph);
}

std::string unusedName(const std::string& wanted, const OnnxGraph& graph) {
  const std::set<std::string> taken = namesDefinedIn(graph);
  std::string name = wanted;
  for (int n = 1; taken.contains(name); ++n) name = fmt::format("{}.{}", wanted, n);
  return name;
}

WeightDraws::WeightDraws(std::uint64_t seed, std::string_view purpose) {
  std::vector<std::uint64_t> words{seed, seed >> 32};
  words.insert(words.end(), purpose.begin(), purpose.end());
  std::seed_seq sequence(words.begin(), words.end());
  engine_.seed(sequence);
}

/// The standard fixes what the engine gives. It does not fix its distributions.
Array WeightDraws::next(DataType type, const Shape& shape, std::int64_t fanIn) {
  const Array values(DataType::FLOAT, shape);
  const double bound = 1 / std::sqrt(fanIn);
  std::generate_n(values.data<float>(), values.size(),
                  [&] { return bound * (static_cast<double>(engine_() >> 11) * 0x1p-52 - 1); });
  return values.as(type);
}

}  // namespace abele::train
