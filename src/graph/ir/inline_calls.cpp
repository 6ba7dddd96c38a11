#include "graph/ir/inline_calls.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "graph/ir/unrolling.hpp"
#include "graph/onnx/functions.hpp"
#include "graph/onnx/names.hpp"
#include "popart/operatoridentifier.hpp"

namespace abele {
namespace {

using Subgraph = std::shared_ptr<const OnnxGraph>;

/// What surrounds a body while it is copied.
struct Scope {
  /// What its own names have become.
  Renaming names;
  /// Whose names it can see too.
  const Scope* outer = nullptr;
  Namer fresh = [](const std::string& name) { return name; };
  /// The name of the innermost function or callee, if there is one.
  std::string callee;
  /// Of the innermost function's call, with its defaults.
  Attributes arguments;
  Attributes annotations;

  Scope inner() const { return {{}, this, fresh, callee, arguments, annotations}; }

  const std::string* find(const std::string& name) const {
    if (const auto found = names.find(name); found != names.end()) return &found->second;
    return outer != nullptr ? outer->find(name) : nullptr;
  }

  void define(std::string& name) {
    if (name.empty()) return;
    std::string& renamed = names[name];
    name = renamed = fresh(name);
  }

  /// Outside any callee, the importer finds an unknown name or reports it.
  void resolve(std::string& name) const {
    if (const std::string* renamed = find(name)) {
      name = *renamed;
    } else {
      require(name.empty() || callee.empty(), "graph '{}' has no tensor '{}'", callee, name);
    }
  }

  /// A reference to an attribute that the caller leaves out leaves this one out too. Returns the
  /// graphs that it has put in.
  std::vector<const OnnxGraph*> supply(Attributes& attributes) const {
    std::vector<const OnnxGraph*> graphs;
    for (auto& [key, value] : std::exchange(attributes, {})) {
      const auto* reference = std::get_if<std::string>(&value);
      if (reference == nullptr || !key.starts_with(attributeReference)) {
        attributes.emplace(key, std::move(value));
      } else if (const auto given = arguments.find(*reference); given != arguments.end()) {
        attributes.emplace(key.substr(1), given->second);
        if (const auto* graph = std::get_if<Subgraph>(&given->second))
          graphs.push_back(graph->get());
      }
    }
    attributes.insert(annotations.begin(), annotations.end());
    return graphs;
  }
};

class FreeNames {
 public:
  void reserve(const std::string& name) { uses_.emplace(name, 0); }

  std::string take(const std::string& wanted) {
    std::string name = wanted;
    while (!uses_.emplace(name, 0).second) name = fmt::format("{}/{}", wanted, ++uses_[wanted]);
    return name;
  }

 private:
  std::map<std::string, int> uses_;
};

bool isCall(const OnnxNode& node) {
  return node.type == "Call" && node.domain == popart::Domain::ai_graphcore;
}

const OnnxFunction* calledBy(const OnnxNode& node,
                             const std::map<FunctionId, OnnxFunction>& functions) {
  const auto found = functions.empty() ? functions.end() : functions.find(functionIdOf(node));
  return found == functions.end() ? nullptr : &found->second;
}

void requireShallow(int depth) {
  require(depth <= deepestCalls, "graphs and calls of functions are nested more than {} deep",
          deepestCalls);
}

/// Works out how many nodes inlining would go through, without doing it.
class NodeCounter {
 public:
  explicit NodeCounter(const std::map<FunctionId, OnnxFunction>& functions)
      : functions_(functions) {}

  double count(const OnnxGraph& graph, int depth = 0) {
    requireShallow(depth);
    double total = static_cast<double>(graph.nodes.size());
    for (const OnnxNode& node : graph.nodes) {
      for (const OnnxGraph* subgraph : node.subgraphs()) total += count(*subgraph, depth + 1);
      if (const OnnxFunction* function = calledBy(node, functions_)) {
        total += count(*function, depth + 1);
      }
    }
    return total;
  }

 private:
  double count(const OnnxFunction& function, int depth) {
    // One that calls itself counts as nothing here, and is refused when it is inlined.
    const auto [entry, isNew] = counts_.try_emplace(&function);
    if (isNew) entry->second = count(function.body, depth);
    return entry->second;
  }

  const std::map<FunctionId, OnnxFunction>& functions_;
  std::map<const OnnxFunction*, double> counts_;
};

class Inliner {
 public:
  explicit Inliner(std::map<FunctionId, OnnxFunction> functions = {})
      : functions_(std::move(functions)) {}

  void reserveNamesOf(const OnnxGraph& graph) {
    for (const std::string& name : namesDefinedIn(graph)) tensorNames_.reserve(name);
    for (const OnnxNode& node : graph.nodes) {
      nodeNames_.reserve(node.name);
      for (const OnnxGraph* subgraph : node.subgraphs()) reserveNamesOf(*subgraph);
    }
  }

  /// Inputs that the graph still lists are its own, and not bound.
  OnnxGraph copy(OnnxGraph graph, Scope scope) {
    requireShallow(depth_++);
    count(static_cast<double>(graph.nodes.size()));
    std::set<std::string> inputs;
    for (OnnxValue& input : graph.inputs) {
      inputs.insert(input.name);
      scope.define(input.name);
    }
    for (OnnxInitializer& initializer : graph.initializers) {
      if (inputs.contains(initializer.name)) {
        scope.resolve(initializer.name);
      } else {
        scope.define(initializer.name);
      }
    }
    std::vector<OnnxNode> given = std::exchange(graph.nodes, {});
    graph.nodes.reserve(given.size());
    for (OnnxNode& node : given) add(std::move(node), scope, graph.nodes);
    for (OnnxValue& output : graph.outputs) scope.resolve(output.name);
    --depth_;
    return graph;
  }

 private:
  /// A graph that is passed to a function multiplies in ways that NodeCounter does not foresee.
  void count(double nodes) {
    copied_ += nodes;
    if (!functions_.empty()) requireRoomForNodes(copied_);
  }

  void add(OnnxNode node, Scope& scope, std::vector<OnnxNode>& nodes) {
    requireRoomToGrow("the next part of the graph");
    for (std::string& input : node.inputs) scope.resolve(input);
    for (auto& [key, attribute] : node.attributes) {
      auto* subgraph = std::get_if<Subgraph>(&attribute);
      if (subgraph == nullptr || isCall(node)) continue;
      *subgraph = std::make_shared<const OnnxGraph>(copy(**subgraph, scope.inner()));
    }
    for (const OnnxGraph* argument : scope.supply(node.attributes)) {
      count(NodeCounter(functions_).count(*argument));
    }
    // A callee cannot see the results of its own call.
    Scope results{.fresh = scope.fresh};
    for (std::string& output : node.outputs) results.define(output);
    if (!scope.callee.empty() && !node.name.empty()) {
      node.name = nodeNames_.take(fmt::format("{}/{}", scope.callee, node.name));
    }

    if (const OnnxFunction* function = calledBy(node, functions_)) {
      callFunction(node, *function, nodes);
    } else if (isCall(node)) {
      callGraph(node, scope.inner(), nodes);
    } else {
      nodes.push_back(std::move(node));
    }
    for (auto& [name, renamed] : results.names) scope.names[name] = std::move(renamed);
  }

  void callFunction(const OnnxNode& call, const OnnxFunction& function,
                    std::vector<OnnxNode>& nodes) {
    const OnnxGraph& body = function.body;
    require(std::ranges::count(running_, &function) == 0,
            "function '{}' calls itself, directly or through others, and so cannot be inlined",
            body.name);
    require(call.inputs.size() <= body.inputs.size() && call.outputs.size() <= body.outputs.size(),
            "the node that makes {} has {} inputs and {} outputs, but function '{}' has {} and {}",
            call.outputs, call.inputs.size(), call.outputs.size(), body.name, body.inputs.size(),
            body.outputs.size());
    Scope scope{.arguments = call.attributes};
    scope.arguments.insert(function.defaults.begin(), function.defaults.end());
    for (std::size_t i = 0; i < body.inputs.size(); ++i) {
      scope.names[body.inputs[i].name] = i < call.inputs.size() ? call.inputs[i] : "";
    }
    running_.push_back(&function);
    splice(call, body, std::move(scope), nodes);
    running_.pop_back();
  }

  void callGraph(const OnnxNode& call, Scope scope, std::vector<OnnxNode>& nodes) {
    const std::vector<const OnnxGraph*> graphs = call.subgraphs();
    require(graphs.size() == 1, "the Call that makes {} needs one graph, its 'callee'",
            call.outputs);
    const OnnxGraph& callee = *graphs[0];
    require(callee.outputs.size() == call.outputs.size(),
            "the Call that makes {} runs graph '{}', which has {} outputs", call.outputs,
            callee.name, callee.outputs.size());
    // An input that the call leaves out is the tensor of its name in a graph around it.
    std::vector<OnnxValue> inputs = callee.fedInputs();
    if (inputs.size() != call.inputs.size()) {
      std::erase_if(inputs, [&](const auto& input) { return scope.find(input.name) != nullptr; });
    }
    require(inputs.size() == call.inputs.size(),
            "the Call that makes {} gives {} inputs to graph '{}', which needs {}", call.outputs,
            call.inputs.size(), callee.name, inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) scope.names[inputs[i].name] = call.inputs[i];
    splice(call, callee, std::move(scope), nodes);
  }

  /// Puts the body, whose inputs the scope binds, in the call's place.
  void splice(const OnnxNode& call, OnnxGraph body, Scope scope, std::vector<OnnxNode>& nodes) {
    scope.callee = body.name.empty() ? call.type : body.name;
    scope.fresh = [this, callee = scope.callee](const std::string& name) {
      return tensorNames_.take(fmt::format("{}/{}", callee, name));
    };
    Attributes annotations = call.attributes;
    std::erase_if(annotations, [](const auto& entry) {
      return !entry.first.starts_with("__") || std::holds_alternative<Subgraph>(entry.second);
    });
    scope.annotations = annotations;
    body.inputs.clear();
    body = copy(std::move(body), std::move(scope));

    for (const OnnxInitializer& initializer : body.initializers) {
      require(static_cast<bool>(initializer.value), "Abele lacks the type of '{}'",
              initializer.name);
      nodes.push_back({"Constant", {}, {initializer.name}, {{"value", initializer.value}}});
    }
    std::ranges::move(body.nodes, std::back_inserter(nodes));
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i].empty()) continue;
      nodes.push_back({"Identity", {body.outputs[i].name}, {call.outputs[i]}, annotations});
    }
  }

  std::map<FunctionId, OnnxFunction> functions_;
  std::vector<const OnnxFunction*> running_;
  int depth_ = 0;
  double copied_ = 0;
  FreeNames tensorNames_;
  FreeNames nodeNames_;
};

}  // namespace

OnnxModel inlineCalls(OnnxModel model) {
  std::map<FunctionId, OnnxFunction> functions = functionsOf(model);
  // ONNX requires an operator to mean the same in a function's opset as in the model's.
  for (auto& [id, function] : functions) model.opsets.merge(function.opsets);
  requireRoomForNodes(NodeCounter(functions).count(model.graph));
  Inliner inliner(std::move(functions));
  inliner.reserveNamesOf(model.graph);
  model.graph = inliner.copy(std::move(model.graph), {});
  return model;
}

OnnxGraph instanceOf(OnnxGraph body, Renaming bound, Namer fresh) {
  body.inputs.clear();
  return Inliner().copy(std::move(body), {.names = std::move(bound), .fresh = std::move(fresh)});
}

}  // namespace abele
