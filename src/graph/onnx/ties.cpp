#include "graph/onnx/ties.hpp"

#include <algorithm>
#include <utility>

#include "graph/onnx/names.hpp"

namespace abele {
namespace {

bool repeatsFactor(const Use& use) {
  return use.node->type == "Mul" && use.input == 1 && use.node->inputs[0] == use.node->inputs[1];
}

/// The first node to read a tensor keeps it, unless a subgraph reads it too.
void separateReaders(OnnxModel& model, const std::map<std::string, Array>& values) {
  std::set<std::string> names = namesDefinedWithin(model.graph);
  std::set<std::string> taken;
  for (const OnnxNode& node : model.graph.nodes) {
    for (const OnnxGraph* subgraph : node.subgraphs()) taken.merge(namesCapturedBy(*subgraph));
  }
  for (OnnxNode& node : model.graph.nodes) {
    const bool isSquare = node.inputs.size() == 2 && repeatsFactor({&node, 1});
    for (std::size_t i = isSquare ? 1 : 0; i < node.inputs.size(); ++i) {
      const auto value = values.find(node.inputs[i]);
      if (value == values.end() || Use{&node, i}.readsOnlyShapeOrType()) continue;
      if (taken.insert(value->first).second) continue;
      for (int n = 1; !names.insert(node.inputs[i]).second; ++n) {
        node.inputs[i] = value->first + "." + std::to_string(n);
      }
      addInitializer(model, {node.inputs[i], value->second});
    }
    if (isSquare) node.inputs[0] = node.inputs[1];
  }
}

}  // namespace

bool Use::readsOnlyShapeOrType() const {
  return node->type == "Shape" || node->type == "Size" || node->type == "SequenceLength" ||
         (node->type.ends_with("Like") && input + 1 == node->inputs.size());
}

void Uses::add(const OnnxGraph& graph) {
  for (const OnnxNode& node : graph.nodes) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Use use{&node, i};
      if (!use.readsOnlyShapeOrType()) direct_[node.inputs[i]].push_back(use);
    }
    for (const OnnxGraph* subgraph : node.subgraphs()) add(*subgraph);
  }
  direct_.erase("");
}

Uses::Reach Uses::reachOf(const std::string& tensor, const Passes& passes) const {
  Reach reach;
  std::set<std::string_view> seen;  // A graph that no file has held may have a cycle.
  std::vector<Use> pending;
  const auto visit = [&](const std::string& name) {
    const auto found = direct_.find(name);
    if (found == direct_.end()) return;
    pending.insert(pending.end(), found->second.rbegin(), found->second.rend());
  };
  for (visit(tensor); !pending.empty();) {
    const Use use = pending.back();
    pending.pop_back();
    const std::vector<std::string>& outputs = use.node->outputs;
    if (use.input > 0 || outputs.size() != 1 || !passes(*use.node)) {
      reach.uses.push_back(use);
    } else if (seen.insert(outputs[0]).second) {
      visit(reach.names.emplace_back(outputs[0]));
    }
  }
  return reach;
}

std::vector<Use> Uses::of(const std::string& tensor, const Passes& passes) const {
  return reachOf(tensor, passes).uses;
}

std::vector<std::string> Uses::aliasesOf(const std::string& tensor) const {
  return reachOf(tensor, isIdentity).names;
}

bool Uses::isTied(const std::string& tensor) const {
  return std::ranges::count_if(of(tensor), std::not_fn(repeatsFactor)) > 1;
}

void untie(OnnxModel& model, const std::set<std::string>& initializers) {
  if (initializers.empty()) return;
  std::map<std::string, Array> values;
  for (const OnnxInitializer& initializer : model.graph.initializers) {
    if (initializers.contains(initializer.name)) values[initializer.name] = initializer.value;
  }
  for (OnnxNode& node : std::exchange(model.graph.nodes, {})) {
    if (node.type == "Identity" && node.inputs.size() == 1 && node.outputs.size() == 1 &&
        values.contains(node.inputs[0])) {
      addInitializer(model, {node.outputs[0], values[node.outputs[0]] = values[node.inputs[0]]});
    } else {
      model.graph.nodes.push_back(std::move(node));
    }
  }
  separateReaders(model, values);
}

void untieRunningStatistics(OnnxModel& model) {
  const Uses uses(model.graph);
  std::set<std::string> statistics;
  for (const auto& [name, value, rest] : model.graph.initializers) {
    if (value && std::ranges::any_of(uses.of(name), &Use::isRunningStatistic) &&
        (uses.isTied(name) || !uses.aliasesOf(name).empty())) {
      statistics.insert(name);
    }
  }
  untie(model, statistics);
}

void addInitializer(OnnxModel& model, OnnxInitializer initializer) {
  model.irVersion = std::max<std::int64_t>(model.irVersion, 4);
  model.graph.initializers.push_back(std::move(initializer));
}

}  // namespace abele
