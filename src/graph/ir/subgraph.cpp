#include "graph/ir/subgraph.hpp"

#include <algorithm>

#include "graph/ir/import.hpp"
#include "graph/onnx/names.hpp"
#include "popart/ir.hpp"

namespace abele {

const OnnxGraph& subgraphOf(const Node& node, std::string_view attribute) {
  const auto found = node.attributes().find(attribute);
  const auto* graph = found == node.attributes().end()
                          ? nullptr
                          : std::get_if<std::shared_ptr<const OnnxGraph>>(&found->second);
  require(graph != nullptr, "'{}' must be a graph", attribute);
  return **graph;
}

Values inlineSubgraph(const Node& node, const OnnxGraph& subgraph, const Values& inputs,
                      Renaming captures) {
  Graph& graph = node.graph();
  require(inputs.size() == subgraph.inputs.size(), "its graph takes {} inputs, but gets {}",
          subgraph.inputs.size(), inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    captures[subgraph.inputs[i].name] = lastingName(inputs[i]);
  }
  // A number tells the copies of a graph apart.
  std::size_t copy = graph.getTensors().n();
  const auto localName = [&](const std::string& name) { return fmt::format("{}%{}%", name, copy); };
  const auto isTaken = [&](const std::string& name) {
    return graph.getTensors().contains(localName(name));
  };
  while (std::ranges::any_of(namesDefinedIn(subgraph), isTaken)) ++copy;
  const OnnxGraph local = instanceOf(subgraph, std::move(captures), localName);
  for (const OnnxInitializer& initializer : local.initializers) {
    importInitializer(graph, initializer, false);
  }
  importNodes(graph, local, graph.getIr().getModel().opsets);
  Values outputs;
  for (const OnnxValue& output : local.outputs) outputs.emplace_back(graph.getTensor(output.name));
  return outputs;
}

Value beforeIdentities(Value value) {
  while (const Op* identity = value.producer("Identity")) value = identity->inTensor(0);
  return value;
}

TensorId lastingName(Value value) {
  if (Graph::isAnonymous(value.get())) value.graph().rename(value.get(), value->id + "%");
  return value->id;
}

}  // namespace abele
