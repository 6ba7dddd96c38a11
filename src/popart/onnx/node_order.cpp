#include "popart/onnx/node_order.hpp"

#include <functional>
#include <queue>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "popart/onnx/renaming.hpp"

namespace abele {

std::vector<OnnxNode> inOrderOfUse(std::vector<OnnxNode> nodes) {
  std::unordered_map<std::string_view, std::size_t> makers;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].outputs) makers.emplace(output, i);
  }
  makers.erase("");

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
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (awaited[i] > 0) ordered.push_back(std::move(nodes[i]));
  }
  return ordered;
}

}  // namespace abele
