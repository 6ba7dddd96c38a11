#include "popart/builder/node_draft.hpp"

#include <type_traits>

#include "core/error.hpp"
#include "graph/onnx/tensor_data.hpp"
#include "popart/builder.hpp"
#include "popart/builder/graph_draft.hpp"

namespace popart {
namespace {

using abele::Attribute;

/// The form in which an attribute holds a value. Floats are rounded as a file would round them.
template <class T>
auto stored(const T& value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::int64_t>(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return double{static_cast<float>(value)};
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    return std::string(value);
  } else if constexpr (std::is_same_v<T, ConstVoidData>) {
    return toArray(value);
  } else {
    std::vector<decltype(stored(value[0]))> elements;
    elements.reserve(value.size());
    for (const auto& element : value) elements.push_back(stored(element));
    return elements;
  }
}

template <class T, class... Others>
std::optional<Attribute> storedAsOneOf(const std::any& value) {
  if (const T* held = std::any_cast<T>(&value)) return stored(*held);
  if constexpr (sizeof...(Others) > 0) return storedAsOneOf<Others...>(value);
  return std::nullopt;
}

/// How many inputs the node passes to its subgraphs.
std::size_t argumentCount(const abele::OnnxNode& node, int version) {
  if (node.type == "If") return 0;
  const bool startsWithLengths = node.type == "Scan" && version < 9 && !node.inputs.empty();
  return node.inputs.size() - (startsWithLengths ? 1 : 0);
}

}  // namespace

abele::Array toArray(const ConstVoidData& data) {
  abele::require(data.info.isSet() && (data.data != nullptr || data.info.nelms() == 0),
                 "a ConstVoidData of {} needs both a type and data", toString(data.info));
  return abele::withValidBools(
      abele::Array::copyOf(data.info.dataType(), data.info.shape(), data.data));
}

Attribute toAttribute(const std::string& name, const std::any& value) {
  using std::vector;
  std::optional<Attribute> attribute =
      storedAsOneOf<bool, int, unsigned, long, unsigned long, long long, float, double, const char*,
                    std::string, vector<int>, vector<std::int64_t>, vector<float>, vector<double>,
                    vector<std::string>, ConstVoidData>(value);
  abele::require(attribute.has_value(),
                 "attribute '{}' must be a number, a string, a vector of these or a ConstVoidData",
                 name);
  return *std::move(attribute);
}

NodeDraft DomainOpSet::node(const char* type, const std::vector<TensorId>& inputs,
                            const DebugContext& debugContext) const {
  return {*graph_, domain_, version_, type, inputs, debugContext};
}

NodeDraft::NodeDraft(GraphDraft& graph, const std::string& domain, std::optional<int> version,
                     std::string type, std::vector<TensorId> inputs,
                     const DebugContext& debugContext)
    : graph_(graph),
      version_(version),
      node_{.type = std::move(type),
            .inputs = std::move(inputs),
            .domain = domain == Domain::ai_onnx ? "" : domain} {
  const std::string& name = debugContext.getPathName();
  if (!name.empty() || !graph.nameScopes.empty()) {
    node_.name = graph.scoped(name.empty() ? node_.type : name);
  }
}

NodeDraft& NodeDraft::with(const char* name, std::int64_t value) { return set(name, value); }

NodeDraft& NodeDraft::with(const char* name, float value) { return set(name, stored(value)); }

NodeDraft& NodeDraft::with(const char* name, const std::string& value) { return set(name, value); }

NodeDraft& NodeDraft::with(const char* name, const std::vector<std::int64_t>& values) {
  return set(name, values);
}

NodeDraft& NodeDraft::with(const char* name, const std::vector<float>& values) {
  return set(name, stored(values));
}

NodeDraft& NodeDraft::with(const char* name, const std::vector<std::string>& values) {
  return set(name, values);
}

NodeDraft& NodeDraft::with(const char* name, const ConstVoidData& value) {
  return set(name, toArray(value));
}

NodeDraft& NodeDraft::with(const char* name, const Builder& subgraph) {
  const GraphDraft& draft = *subgraph.graph_;
  abele::OnnxGraph graph = draft.finishedGraph();
  // ONNX passes arguments by position and lets a subgraph read outer tensors with no declaration,
  // so only the inputs that will be given an argument may stay.
  const std::size_t count = argumentCount(node_, *version_);
  graph.inputs = graph.fedInputs();
  if (graph.inputs.size() != count) {
    std::erase_if(graph.inputs, [&](const auto& input) { return draft.isOuter(input.name); });
  }
  abele::require(graph.inputs.size() == count,
                 "cannot add a {}: it passes {} arguments to its {}, graph '{}', which takes {}",
                 node_.type, count, name, graph.name, graph.inputs.size());
  return set(name, std::make_shared<const abele::OnnxGraph>(std::move(graph)));
}

NodeDraft& NodeDraft::with(const std::map<std::string, std::any>& attributes) {
  for (const auto& [name, value] : attributes) {
    if (const auto* subgraph = std::any_cast<const Builder*>(&value)) {
      with(name.c_str(), **subgraph);
    } else {
      set(name, toAttribute(name, value));
    }
  }
  return *this;
}

NodeDraft& NodeDraft::withType(const char* name, const std::string& typeName) {
  return set(name, static_cast<std::int64_t>(abele::parseDataType(typeName)));
}

TensorId NodeDraft::output() { return outputs(1).front(); }

std::vector<TensorId> NodeDraft::outputs(unsigned count) {
  std::vector<TensorId> ids(count);
  for (unsigned i = 0; i < count; ++i) ids[i] = graph_.newId(fmt::format("{}:{}", node_.type, i));
  outputsNamed(ids);
  return ids;
}

void NodeDraft::outputsNamed(std::vector<TensorId> ids) {
  node_.outputs = std::move(ids);
  graph_.addNode(std::move(node_), version_);
}

NodeDraft& NodeDraft::set(const std::string& name, Attribute value) {
  node_.attributes[name] = std::move(value);
  return *this;
}

}  // namespace popart
