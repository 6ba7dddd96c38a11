#include "graph/ir/import.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/error_context.hpp"
#include "graph/ir/registry.hpp"
#include "graph/ir/unrolling.hpp"
#include "popart/attributenames.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

/// Before these opsets, these operators had other inputs or attributes. The others mean in every
/// opset below 6 what they mean in that.
constexpr auto oldestOnnxOpsets =
    std::to_array<std::pair<std::string_view, std::int64_t>>({{"Cast", 6},
                                                              {"Concat", 4},
                                                              {"GlobalLpPool", 2},
                                                              {"LpPool", 2},
                                                              {"Pad", 2},
                                                              {"Reshape", 5},
                                                              {"Split", 2},
                                                              {"Tile", 6}});

/// A later version of a domain may give any of its operators another meaning.
constexpr auto newestKnownOpsets = std::to_array<std::pair<std::string_view, std::int64_t>>({
    {onnxDomain, 29},
    {"ai.onnx.ml", 5},
    {"ai.onnx.preview", 1},
    {"ai.onnx.preview.training", 1},
    {"com.microsoft", 1},
    {graphcoreDomain, 1},
});

std::string_view domainOf(const OnnxNode& node) {
  return node.domain.empty() ? onnxDomain : node.domain;
}

void requireKnown(const OnnxNode& node, std::int64_t opset) {
  for (const auto& [domain, newest] : newestKnownOpsets) {
    if (domain != domainOf(node) || opset <= newest) continue;
    // A program may have registered an operator of its own for that version.
    const Operator* definition = findOperator(domain, node.type, opset);
    require(definition != nullptr && definition->since > newest,
            "the model has opset {} of {}, and the newest that Abele knows is {}", opset, domain,
            newest);
  }
}

void requireUnreserved(const std::string& name) {
  require(!name.empty(), "an input or output of the model has no name");
  for (const std::string& prefix : popart::reservedPrefixes()) {
    require(name.find(prefix) == std::string::npos,
            "the name '{}' contains '{}', which is reserved", name, prefix);
  }
}

using Symbols = std::map<std::string, std::int64_t>;

void bindSymbols(const OnnxValue& input, const TensorInfo& given, Symbols& symbols) {
  require(input.type == DataType::UNDEFINED || input.type == given.dataType(),
          "input '{}' is {}, but was given as {}", input.name, input.type, given.dataType());
  if (!input.shape) return;
  require(std::ssize(*input.shape) == given.rank(), "input '{}' has rank {}, but was given as {}",
          input.name, input.shape->size(), given.shape());
  for (int axis = 0; axis < given.rank(); ++axis) {
    const std::string& symbol = (*input.shape)[axis].symbol;
    if (!symbol.empty()) symbols.emplace(symbol, given.dim(axis));
  }
}

TensorInfo statedInfo(const OnnxValue& input, const Symbols& symbols) {
  require(
      input.type != DataType::UNDEFINED && input.shape,
      "the model does not state input '{}' as a tensor of a supported type and a known rank; give "
      "its type and shape in InputShapeInfo",
      input.name);
  Shape shape;
  for (const OnnxDimension& dimension : *input.shape) {
    require(dimension.size || symbols.contains(dimension.symbol),
            "dimension {} of input '{}' has no fixed size; give its shape in InputShapeInfo",
            shape.size(), input.name);
    shape.push_back(dimension.size ? *dimension.size : symbols.at(dimension.symbol));
  }
  return {input.type, shape};
}

std::optional<std::int64_t> annotation(const Attributes& attributes, const char* name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return std::nullopt;
  const auto* value = std::get_if<std::int64_t>(&found->second);
  require(value != nullptr && *value >= 0, "'{}' must be an integer that is not negative", name);
  return *value;
}

}  // namespace

void importInputs(Graph& graph, const OnnxGraph& source, const popart::InputShapeInfo& shapes) {
  const std::vector<OnnxValue> inputs = source.fedInputs();
  Symbols symbols;
  std::map<std::string_view, const OnnxValue*> byName;
  for (const OnnxValue& input : inputs) byName.emplace(input.name, &input);
  for (const auto& [id, info] : shapes.getInfos()) {
    require(byName.contains(id), "a shape was given for '{}', which is not an input", id);
    bindSymbols(*byName.at(id), info, symbols);
  }
  for (const OnnxValue& input : inputs) {
    requireUnreserved(input.name);
    const TensorInfo info =
        shapes.has(input.name) ? shapes.get(input.name) : statedInfo(input, symbols);
    withContext([&] { return fmt::format("input '{}'", input.name); },
                [&] { graph.addTensor(input.name, TensorType::Stream, info); });
  }
  for (const OnnxValue& output : source.outputs) requireUnreserved(output.name);
}

void importInitializer(Graph& graph, const OnnxInitializer& initializer, bool trainable) {
  const Array& value = initializer.value;
  require(!initializer.name.empty(), "an initializer has no name");
  if (!value) return;  // Its type matters only if a node reads it.
  graph.addTensor(initializer.name,
                  trainable && isFloat(value.type()) ? TensorType::Variable : TensorType::Const,
                  {value.type(), value.shape()}, value);
}

const Operator* findOperator(const OnnxNode& node, const Opsets& opsets) {
  const Operator* definition = findOperator(domainOf(node), node.type, opsetOf(node, opsets));
  // Our own primitives trust the expansions that make them, so no model may name one.
  return definition != nullptr && definition->domain == ownDomain ? nullptr : definition;
}

std::string describe(const OnnxNode& node) {
  if (!node.name.empty()) return fmt::format("node '{}' ({})", node.name, node.type);
  return fmt::format("the {} node that makes {}", node.type, node.outputs);
}

std::int64_t opsetOf(const OnnxNode& node, const Opsets& opsets) {
  if (node.domain == ownDomain) return newestOpset;
  const bool isOnnx = domainOf(node) == onnxDomain;
  const auto found = opsets.find(isOnnx ? "" : node.domain);
  if (found == opsets.end()) {
    require(!isOnnx, "the model does not say which version of ai.onnx it uses");
    return 1;
  }
  const auto older =
      std::ranges::find(oldestOnnxOpsets, node.type, [](const auto& each) { return each.first; });
  const std::int64_t oldest = older == oldestOnnxOpsets.end() ? 1 : older->second;
  require(!isOnnx || found->second >= oldest,
          "the model has opset {}, and Abele needs {} or later for {}", found->second, oldest,
          node.type);
  requireKnown(node, found->second);
  return found->second;
}

Op::Settings settingsFor(Graph& graph, const std::string& name, const std::string& origin,
                         const Attributes& attributes) {
  Op::Settings settings = graph.currentSettings;
  settings.name = name;
  settings.origin = origin;
  settings.position = std::ssize(graph.getOps());
  if (const auto id = annotation(attributes, popart::sVirtualGraphAttribute))
    settings.vgraphId = id;
  if (const auto id = annotation(attributes, popart::sPipelineStageAttribute))
    settings.pipelineStage = id;
  if (const auto type = annotation(attributes, popart::sRecomputeOutputAttribute)) {
    require(*type <= static_cast<int>(popart::RecomputeType::Recompute),
            "'{}' must be 0 (Undefined), 1 (Checkpoint) or 2 (Recompute), but is {}",
            popart::sRecomputeOutputAttribute, *type);
    settings.recomputeType = static_cast<popart::RecomputeType>(*type);
  }
  return settings;
}

Value inputNamed(const Graph& graph, const std::string& name) {
  const Value input = graph.getTensors().find(name);
  require(name.empty() || input,
          "its input '{}' is not an input of the model, an earlier output, or an initializer of a "
          "type that Abele has",
          name);
  return input;
}

void importNode(Graph& graph, const OnnxNode& node, const Opsets& opsets) {
  withContext(
      [&] { return describe(node); },
      [&] {
        const Operator* definition = findOperator(node, opsets);
        require(definition != nullptr, "the operator is not supported");

        Values inputs;
        for (const std::string& name : node.inputs) inputs.push_back(inputNamed(graph, name));
        std::int64_t outputCount = std::ssize(node.outputs);
        while (outputCount > 0 && node.outputs[outputCount - 1].empty()) --outputCount;

        const SettingsScope scope(settingsFor(graph, node.name, describe(node), node.attributes));
        const Values outputs = instantiate(graph, *definition, opsetOf(node, opsets), inputs,
                                           node.attributes, outputCount);
        for (std::int64_t i = 0; i < outputCount; ++i) {
          if (!node.outputs[i].empty()) named(outputs[i], node.outputs[i]);
        }
      });
}

void requireSupported(const std::vector<OnnxNode>& nodes, const Opsets& opsets) {
  std::set<std::pair<std::string_view, std::string_view>> seen;
  std::vector<std::string> unsupported;
  for (const OnnxNode& node : nodes) {
    if (findOperator(node, opsets) || !seen.emplace(domainOf(node), node.type).second) continue;
    unsupported.push_back(fmt::format("{} of {} version {}, in {}", node.type, domainOf(node),
                                      opsetOf(node, opsets), describe(node)));
  }
  require(unsupported.empty(), "unsupported operator{}: {}", unsupported.size() > 1 ? "s" : "",
          fmt::join(unsupported, "; "));
}

void importNodes(Graph& graph, const OnnxGraph& source, const Opsets& opsets) {
  requireRoomForNodes(static_cast<double>(source.nodes.size()));
  requireSupported(source.nodes, opsets);
  for (const OnnxNode& node : source.nodes) importNode(graph, node, opsets);
}

}  // namespace abele
