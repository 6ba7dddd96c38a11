#include "graph/onnx/node_order.hpp"

#include <functional>
#include <queue>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "graph/onnx/names.hpp"

namespace abele {
namespace {

/// Each node that still waits does so for another that waits, so going back leads into a cycle.
std::size_t nodeInCycle(const std::vector<std::vector<std::size_t>>& readers,
                        const std::vector<int>& awaited) {
  std::vector<std::size_t> blockers(readers.size());
  std::size_t node = 0;
  for (std::size_t i = 0; i < readers.size(); ++i) {
    if (awaited[i] == 0) continue;
    for (const std::size_t reader : readers[i]) blockers[reader] = node = i;
  }
  for (std::size_t i = 0; i < readers.size(); ++i) node = blockers[node];
  return node;
}

}  // namespace

std::vector<OnnxNode> inOrderOfUse(std::vector<OnnxNode> nodes) {
  // The nodes are held twice, and the lists below take about as much again.
  requireMemory(2.0 * sizeof(OnnxNode) * static_cast<double>(nodes.size()), "ordering its nodes");
  std::unordered_map<std::string_view, std::size_t> makers;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].outputs) {
      require(output.empty() || makers.emplace(output, i).second, "two tensors have the name '{}'",
              output);
    }
  }

  std::vector<std::vector<std::size_t>> readers(nodes.size());
  std::vector<int> awaited(nodes.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const auto await = [&](const std::string& name) {
      const auto maker = makers.find(name);
      if (maker == makers.end()) return;
      readers[maker->second].push_back(i);
      ++awaited[i];
    };
    for (const std::string& name : nodes[i].inputs) await(name);
    for (const OnnxGraph* subgraph : nodes[i].subgraphs()) {
      for (const std::string& name : namesCapturedBy(*subgraph)) await(name);
    }
    if (awaited[i] == 0) ready.push(i);
  }

  std::vector<OnnxNode> ordered;
  ordered.reserve(nodes.size());
  while (!ready.empty()) {
    const std::size_t next = ready.top();
    ready.pop();
    ordered.push_back(std::move(nodes[next]));
    for (const std::size_t reader : readers[next]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  if (ordered.size() < nodes.size()) {
    const OnnxNode& node = nodes[nodeInCycle(readers, awaited)];
    fail("its nodes form a cycle: the {} node that makes {} needs its own result", node.type,
         node.outputs);
  }
  return ordered;
}

}  // namespace abele
