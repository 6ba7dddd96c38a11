#include "train/model_edits.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

namespace abele::train {
namespace {

using Subgraph = std::shared_ptr<const OnnxGraph>;
using Names = std::set<std::string>;

/// A subgraph may read any tensor around it.
void addReads(const OnnxNode& node, Names& reads) {
  forNodesWithin(
      node, [&](const OnnxNode& each) { reads.insert(each.inputs.begin(), each.inputs.end()); });
  reads.erase("");
}

std::map<std::string, std::size_t> producersOf(const OnnxGraph& graph) {
  std::map<std::string, std::size_t> producers;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& output : graph.nodes[i].outputs) producers.emplace(output, i);
  }
  producers.erase("");
  return producers;
}

OnnxGraph inInferenceMode(OnnxGraph graph, std::int64_t opset, const NodeFilter& only) {
  Names reads;
  for (const OnnxNode& node : graph.nodes) addReads(node, reads);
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
    if (opset < 7 && isOneOf(node, {"BatchNormalization", "Dropout"})) {
      node.attributes["is_test"] = std::int64_t{1};
    }
    if (node.type == "Dropout" && node.inputs.size() == 3) node.inputs.pop_back();
    if (isTrainingBatchNorm(node) && node.inputs.size() == 5) {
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

bool isOneOf(const OnnxNode& node, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, node.type) != types.end();
}

void forNodesWithin(const OnnxNode& node, const std::function<void(const OnnxNode&)>& visit) {
  visit(node);
  for (const OnnxGraph* subgraph : node.subgraphs()) {
    for (const OnnxNode& inner : subgraph->nodes) forNodesWithin(inner, visit);
  }
}

bool isTrainingBatchNorm(const OnnxNode& node) {
  if (node.type != "BatchNormalization" || node.outputs.empty()) return false;
  const auto mode = node.attributes.find("training_mode");
  if (mode == node.attributes.end()) return node.outputs.size() > 1;
  const auto* flag = std::get_if<std::int64_t>(&mode->second);
  return flag != nullptr && *flag != 0;
}

std::string labelOf(const OnnxNode& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
}

Array valueHeldBy(const OnnxNode& node) {
  if (node.type != "Constant" || node.outputs.size() != 1) return {};
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* list = std::get_if<std::vector<double>>(&attribute)) {
      return Array::of({std::ssize(*list)}, *list).as(DataType::FLOAT);
    }
    if (const auto* list = std::get_if<Shape>(&attribute))
      return Array::of({std::ssize(*list)}, *list);
    if (const auto* array = std::get_if<Array>(&attribute)) return *array;
  }
  return {};
}

bool computes(const OnnxModel& model, const std::string& tensor) {
  return producersOf(model.graph).contains(tensor);
}

OnnxModel partComputing(OnnxModel model, const std::vector<std::string>& tensors) {
  OnnxGraph& graph = model.graph;
  const auto producers = producersOf(graph);
  Names needed;
  std::set<std::size_t> kept;
  for (Names pending(tensors.begin(), tensors.end()); !pending.empty();) {
    const auto tensor = needed.insert(pending.extract(pending.begin())).position;
    const auto producer = producers.find(*tensor);
    if (producer != producers.end() && kept.insert(producer->second).second) {
      addReads(graph.nodes[producer->second], pending);
    }
  }

  std::vector<OnnxNode> nodes = std::exchange(graph.nodes, {});
  for (const std::size_t index : kept) graph.nodes.push_back(std::move(nodes[index]));
  const auto unneeded = [&](const auto& value) { return !needed.contains(value.name); };
  std::erase_if(graph.inputs, unneeded);
  std::erase_if(graph.initializers, unneeded);
  graph.outputs.clear();
  for (const std::string& tensor : tensors) graph.outputs.push_back({.name = tensor});
  return model;
}

OnnxModel inInferenceMode(OnnxModel model, const NodeFilter& only) {
  if (const auto opset = model.opsets.find(""); opset != model.opsets.end()) {
    model.graph = inInferenceMode(std::move(model.graph), opset->second, only);
  }
  return model;
}

bool usesBatchStatistics(const OnnxModel& model) {
  bool found = false;
  for (const OnnxNode& node : model.graph.nodes) {
    forNodesWithin(node, [&](const OnnxNode& each) { found |= isTrainingBatchNorm(each); });
  }
  return found;
}

Arrays weightsOf(const OnnxModel& model) {
  Arrays weights;
  for (const OnnxInitializer& initializer : model.graph.initializers) {
    if (isFloat(initializer.value.type())) weights[initializer.name] = initializer.value;
  }
  return weights;
}

OnnxModel withWeights(OnnxModel model, const Arrays& weights) {
  for (OnnxInitializer& initializer : model.graph.initializers) {
    if (weights.contains(initializer.name)) initializer.value = weights.at(initializer.name);
  }
  return model;
}

OnnxModel withConstants(OnnxModel model, const Arrays& values) {
  OnnxGraph& graph = model.graph;
  std::map<std::string, OnnxNode> constants;
  const auto takeOut = [&](const auto& tensor) {
    const auto value = values.find(tensor.name);
    if (value == values.end()) return false;
    constants[tensor.name] = {"Constant", {}, {tensor.name}, {{"value", value->second}}};
    return true;
  };
  std::erase_if(graph.inputs, takeOut);
  std::erase_if(graph.initializers, takeOut);
  std::vector<OnnxNode> nodes = std::exchange(graph.nodes, {});
  for (auto& [name, node] : constants) graph.nodes.push_back(std::move(node));
  std::ranges::move(nodes, std::back_inserter(graph.nodes));
  return model;
}

std::string unusedPrefix(const OnnxModel& model, std::string prefix) {
  Names names;
  for (const OnnxNode& node : model.graph.nodes) {
    forNodesWithin(node, [&](const OnnxNode& each) {
      names.insert(each.inputs.begin(), each.inputs.end());
      names.insert(each.outputs.begin(), each.outputs.end());
    });
  }
  while (std::ranges::any_of(names, [&](const auto& name) { return name.starts_with(prefix); })) {
    prefix.insert(prefix.begin(), '_');
  }
  return prefix;
}

}  // namespace abele::train
