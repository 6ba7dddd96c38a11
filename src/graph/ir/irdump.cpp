#include "popart/irdump.hpp"

#include <array>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "core/error.hpp"
#include "graph/ir/schedule.hpp"
#include "popart/attributenames.hpp"
#include "popart/opserialiser.hpp"

namespace popart {
namespace {

using Json = nlohmann::json;

struct AttributeText {
  std::string operator()(std::monostate /*unread*/) const { return {}; }
  std::string operator()(const std::shared_ptr<const abele::OnnxGraph>& graph) const {
    return graph->name;
  }
  std::string operator()(const abele::Array& array) const {
    return logging::toText(array.toVector<double>());
  }
  std::string operator()(const auto& value) const { return logging::toText(value); }
};

std::map<std::string, std::string> attributesOf(const Op& op) {
  OpSerialiserBase shown;
  for (const auto& [name, value] : op.attributes) {
    shown.attributes[name] = std::visit(AttributeText(), value);
  }
  const Op::Settings& settings = op.settings;
  if (settings.vgraphId) shown.appendAttribute(sVirtualGraphAttribute, *settings.vgraphId);
  if (settings.pipelineStage)
    shown.appendAttribute(sPipelineStageAttribute, *settings.pipelineStage);
  constexpr std::array recomputeTypes{"Undefined", "Checkpoint", "Recompute", "Recomputed"};
  shown.appendAttribute("recomputetype",
                        recomputeTypes.at(static_cast<std::size_t>(settings.recomputeType)));
  for (const Graph* callee : op.getCalledGraphs()) shown.appendAttribute("callee", callee->name());
  op.appendAttributes(shown);
  return shown.attributes;
}

Json describe(const TensorIndexMap& tensors) {
  Json list = Json::array();
  for (int index = 0; index < std::ssize(tensors.slots); ++index) {
    if (!tensors.hasIndex(index)) continue;
    const TensorInfo& info = tensors.tensor(index)->info;
    Json& entry = list.emplace_back();
    entry["index"] = index;
    entry["name"] = tensors.id(index);
    entry["shape"] = logging::toText(info.shape());
    entry["data_type"] = info.data_type();
  }
  return list;
}

/// Graphviz gives a meaning to quotes, backslashes and HTML's entities.
std::string asLabel(const std::string& text) {
  std::string label;
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      label += {'\\', c};
    } else if (c == '&') {
      label += "&amp;";
    } else if (c == '\n') {
      label += "\\n";
    } else {
      label += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return "label=\"" + label + '"';
}

/// Nodes are known by number, so that names appear in labels only.
std::string statementsOf(const Graph& graph, int& nodeCount) {
  std::string text;
  std::unordered_map<const Tensor*, int> numbers;
  for (const Tensor* tensor : graph.getTensors().getAll()) {
    const std::string name = Graph::isAnonymous(tensor) ? "" : tensor->id + "\n";
    text += fmt::format("    n{} [{}, shape=plaintext];\n", numbers[tensor] = nodeCount++,
                        asLabel(name + toString(tensor->info)));
  }
  for (const Op* op : abele::schedule(graph)) {
    const int number = nodeCount++;
    const std::string name = op->name().empty() ? "" : "\n" + op->name();
    text += fmt::format("    n{} [{}, shape=box];\n", number, asLabel(op->opid.type + name));
    for (const Tensor* input : op->input->tensors()) {
      text += fmt::format("    n{} -> n{};\n", numbers.at(input), number);
    }
    for (const Tensor* output : op->output->tensors()) {
      text += fmt::format("    n{} -> n{};\n", number, numbers.at(output));
    }
  }
  return text;
}

std::string nameOf(const Graph& graph) { return graph.name().empty() ? "maingraph" : graph.name(); }

}  // namespace

std::string toJson(const Ir& ir) {
  Json graphs;
  for (const Graph* graph : ir.getAllGraphs()) {
    Json& ops = graphs[nameOf(*graph)] = Json::array();
    for (const Op* op : abele::schedule(*graph)) {
      Json& entry = ops.emplace_back();
      entry["type"] = op->opid.type;
      entry["domain"] = op->opid.domain;
      entry["name"] = op->name();
      entry["attributes"] = attributesOf(*op);
      entry["inputs"] = describe(*op->input);
      entry["outputs"] = describe(*op->output);
    }
  }
  return graphs.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string toDot(const Ir& ir) {
  std::string text = "digraph {\n";
  int nodeCount = 0;
  int clusterCount = 0;
  for (const Graph* graph : ir.getAllGraphs()) {
    text += fmt::format("  subgraph cluster{} {{\n    {};\n{}  }}\n", clusterCount++,
                        asLabel(nameOf(*graph)), statementsOf(*graph, nodeCount));
  }
  return text + "}\n";
}

}  // namespace popart
