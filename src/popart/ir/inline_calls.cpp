#include "popart/ir/inline_calls.hpp"

#include <map>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "popart/operatoridentifier.hpp"

namespace abele {
namespace {

/// What the names that a graph can see have become.
using Names = std::map<std::string, std::string>;

const OnnxGraph& calleeOf(const OnnxNode& call) {
  const std::vector<const OnnxGraph*> graphs = call.subgraphs();
  require(graphs.size() == 1, "the Call that makes {} needs one graph, its 'callee'", call.outputs);
  require(graphs[0]->outputs.size() == call.outputs.size(),
          "the Call that makes {} runs graph '{}', which has {} outputs", call.outputs,
          graphs[0]->name, graphs[0]->outputs.size());
  return *graphs[0];
}

class Inliner {
 public:
  explicit Inliner(const OnnxGraph& graph) {
    for (const OnnxValue& input : graph.inputs) declare(input.name);
    for (const OnnxInitializer& initializer : graph.initializers) declare(initializer.name);
    for (const OnnxNode& node : graph.nodes) {
      for (const std::string& output : node.outputs) declare(output);
    }
    for (const OnnxNode& node : graph.nodes) add(node, outermost_);
  }

  std::vector<OnnxNode> nodes;

 private:
  void declare(const std::string& name) {
    outermost_[name] = name;
    taken_.insert(name);
  }

  std::string freeName(const std::string& wanted) {
    std::string name = wanted;
    for (int suffix = 1; !taken_.insert(name).second; ++suffix) {
      name = fmt::format("{}/{}", wanted, suffix);
    }
    return name;
  }

  /// The node has its final inputs and outputs.
  void add(OnnxNode node, const Names& visible) {
    if (node.type == "Call" && node.domain == popart::Domain::ai_graphcore) {
      expand(node, visible);
    } else {
      nodes.push_back(std::move(node));
    }
  }

  /// An input that the call leaves out is the tensor of its name in a graph around it.
  static void bindInputs(const OnnxNode& call, const OnnxGraph& callee, Names& names) {
    std::vector<OnnxValue> inputs = callee.fedInputs();
    if (inputs.size() != call.inputs.size()) {
      std::erase_if(inputs, [&](const OnnxValue& input) { return names.contains(input.name); });
    }
    require(inputs.size() == call.inputs.size(),
            "the Call that makes {} gives {} inputs to graph '{}', which needs {}", call.outputs,
            call.inputs.size(), callee.name, inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) names[inputs[i].name] = call.inputs[i];
  }

  void expand(const OnnxNode& call, Names names) {
    const OnnxGraph& callee = calleeOf(call);
    bindInputs(call, callee, names);
    const auto resolved = [&](const std::string& name) {
      require(name.empty() || names.contains(name), "graph '{}' has no tensor '{}'", callee.name,
              name);
      return name.empty() ? name : names.at(name);
    };
    const auto addInner = [&](OnnxNode node) {
      for (const auto& attribute : call.attributes) {
        if (attribute.first.starts_with("__")) node.attributes.insert(attribute);
      }
      add(std::move(node), names);
    };
    const auto addRenamed = [&](OnnxNode node) {
      for (std::string& input : node.inputs) input = resolved(input);
      for (std::string& output : node.outputs) {
        if (output.empty()) continue;
        std::string& renamed = names[output];
        output = renamed = freeName(fmt::format("{}/{}", callee.name, output));
      }
      addInner(std::move(node));
    };

    for (const OnnxInitializer& initializer : callee.initializers) {
      require(static_cast<bool>(initializer.value), "Abele lacks the type of '{}'",
              initializer.name);
      addRenamed({"Constant", {}, {initializer.name}, {{"value", initializer.value}}});
    }
    for (const OnnxNode& node : callee.nodes) addRenamed(node);
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      addInner({"Identity", {resolved(callee.outputs[i].name)}, {call.outputs[i]}, {}, call.name});
    }
  }

  Names outermost_;
  std::set<std::string> taken_;
};

}  // namespace

OnnxGraph inlineCalls(OnnxGraph graph) {
  graph.nodes = Inliner(graph).nodes;
  return graph;
}

}  // namespace abele
