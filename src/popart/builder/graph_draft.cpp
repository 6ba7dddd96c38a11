#include "popart/builder/graph_draft.hpp"

#include <utility>

#include "core/error_context.hpp"
#include "graph/onnx/names.hpp"
#include "popart/builder/shape_inference.hpp"

namespace popart {

using abele::OnnxGraph;
using abele::OnnxModel;
using abele::OnnxNode;
using abele::OnnxValue;
using abele::require;

struct GraphDraft::Shared {
  /// All but the graph.
  OnnxModel model;
  std::set<TensorId> ids;
  /// For each name that newId has seen, a suffix below which none is free.
  std::map<std::string, int> firstFreeSuffix;
  int subgraphCount = 0;
};

namespace {

/// A model needs some version of ai.onnx, even if no node has chosen one.
abele::Opsets withDefault(abele::Opsets opsets) {
  opsets.emplace("", 10);
  return opsets;
}

void state(OnnxValue& value, const TensorInfo& info) {
  if (!info.isSet()) return;
  value.type = info.dataType();
  value.shape.emplace();
  for (const std::int64_t size : info.shape()) value.shape->push_back({size});
}

}  // namespace

GraphDraft::GraphDraft(OnnxModel model)
    : shared_(std::make_shared<Shared>()), graph_(std::exchange(model.graph, {})) {
  shared_->model = std::move(model);
  shared_->ids = abele::namesDefinedWithin(graph_);
  for (const OnnxValue& input : graph_.inputs) define(input.name);
  for (const abele::OnnxInitializer& initializer : graph_.initializers) define(initializer.name);
  for (std::size_t i = 0; i < graph_.nodes.size(); ++i) {
    for (const TensorId& output : graph_.nodes[i].outputs) define(output, i);
  }
}

GraphDraft::GraphDraft(const GraphDraft* parent)
    : parent_(parent),
      shared_(parent->shared_),
      graph_{.name = fmt::format("BuilderGraph_{}", ++shared_->subgraphCount)} {}

GraphDraft::~GraphDraft() = default;

OnnxGraph GraphDraft::finishedGraph() const {
  OnnxGraph graph = graph_;
  for (OnnxValue& output : graph.outputs) {
    const GraphDraft* owner = ownerOf(output.name);
    if (output.shape || owner == nullptr) continue;
    if (const TensorInfo* info = owner->shapes().find(output.name)) state(output, *info);
  }
  return graph;
}

OnnxModel GraphDraft::finishedModel() const {
  OnnxModel model = shared_->model;
  model.opsets = withDefault(model.opsets);
  model.graph = finishedGraph();
  return model;
}

void GraphDraft::setMetadata(const std::string& key, const std::string& value) {
  shared_->model.metadata[key] = value;
}

std::string GraphDraft::scoped(const std::string& name) const {
  std::string path;
  for (const std::string& scope : nameScopes) path += scope + "/";
  return path + name;
}

TensorId GraphDraft::newId(const std::string& name) {
  const std::string base = scoped(name);
  for (int& suffix = shared_->firstFreeSuffix[base];; ++suffix) {
    TensorId id = suffix == 0 ? base : fmt::format("{}/{}", base, suffix);
    if (!shared_->ids.contains(id)) return id;
  }
}

void GraphDraft::addInput(const TensorId& id, const TensorInfo& info) {
  OnnxValue input{.name = id};
  state(input, info);
  abele::withContext([&] { return fmt::format("input '{}'", id); },
                     [&] { abele::elementCount(info.shape()); });
  shapes().addInput(input);
  graph_.inputs.push_back(std::move(input));
  define(id);
}

void GraphDraft::addInitializer(const TensorId& id, const abele::Array& value) {
  shapes().addInitializer({id, value});
  graph_.initializers.push_back({id, value});
  state(graph_.inputs.emplace_back(OnnxValue{.name = id}), {value.type(), value.shape()});
  define(id);
}

void GraphDraft::addInputFromParent(const TensorId& id) {
  require(isOuter(id), "no graph around '{}' has a tensor '{}'", graph_.name, id);
  require(!producers_.contains(id), "'{}' is already an input of graph '{}'", id, graph_.name);
  const TensorInfo* info = ownerOf(id)->shapes().find(id);
  addInput(id, info != nullptr ? *info : TensorInfo());
}

void GraphDraft::addOutput(const TensorId& id) {
  requireOwnerOf(id);
  graph_.outputs.push_back({.name = id});
}

void GraphDraft::addNode(OnnxNode node, std::optional<int> version) {
  abele::Opsets opsets = shared_->model.opsets;
  if (version) {
    const std::int64_t chosen = opsets.emplace(node.domain, *version).first->second;
    require(chosen == *version, "cannot add a {} of opset {}: the model uses opset {} of {}",
            node.type, *version, chosen, node.domain.empty() ? Domain::ai_onnx : node.domain);
  }
  for (const TensorId& input : node.inputs) {
    require(input.empty() || ownerOf(input), "cannot add a {}: there is no tensor '{}'", node.type,
            input);
  }
  std::set<TensorId> outputs;
  for (const TensorId& output : node.outputs) {
    require(output.empty() || (!shared_->ids.contains(output) && outputs.insert(output).second),
            "cannot add a {}: the name '{}' is taken", node.type, output);
  }
  node.attributes.insert(scopedAttributes.begin(), scopedAttributes.end());
  shapes().addNode(node, withDefault(opsets));

  shared_->model.opsets = std::move(opsets);
  for (const TensorId& output : outputs) define(output, graph_.nodes.size());
  graph_.nodes.push_back(std::move(node));
}

const TensorInfo& GraphDraft::infoOf(const TensorId& id) const {
  return requireOwnerOf(id).shapes().get(id);
}

const OnnxNode& GraphDraft::producerOf(const std::set<TensorId>& ids) const {
  return graph_.nodes[producerIndex(ids)];
}

void GraphDraft::setAttribute(const std::set<TensorId>& outputs, const std::string& name,
                              std::optional<abele::Attribute> value) {
  abele::Attributes& attributes = graph_.nodes[producerIndex(outputs)].attributes;
  if (value) {
    attributes[name] = *std::move(value);
  } else {
    attributes.erase(name);
  }
  const bool isAnnotation = name.starts_with("__");
  if (!isAnnotation) shapes_.reset();
}

const GraphDraft* GraphDraft::ownerOf(const TensorId& id) const {
  if (producers_.contains(id)) return this;
  return parent_ != nullptr ? parent_->ownerOf(id) : nullptr;
}

const GraphDraft& GraphDraft::requireOwnerOf(const TensorId& id) const {
  const GraphDraft* owner = ownerOf(id);
  if (owner == nullptr) abele::fail("graph '{}' has no tensor '{}'", graph_.name, id);
  return *owner;
}

void GraphDraft::define(const TensorId& id, std::optional<std::size_t> producer) {
  if (id.empty()) return;
  shared_->ids.insert(id);
  producers_[id] = producer;
}

std::size_t GraphDraft::producerIndex(const std::set<TensorId>& ids) const {
  std::set<std::optional<std::size_t>> indices;
  for (const TensorId& id : ids) {
    indices.insert(producers_.contains(id) ? producers_.at(id) : std::nullopt);
  }
  require(indices.size() == 1 && indices.begin()->has_value(),
          "no node of graph '{}' has the outputs {}", graph_.name, ids);
  return **indices.begin();
}

ShapeInference& GraphDraft::shapes() const {
  if (!shapes_) {
    const auto outer = [this](const TensorId& id) {
      return isOuter(id) ? &parent_->ownerOf(id)->shapes() : nullptr;
    };
    shapes_ = std::make_unique<ShapeInference>(graph_, withDefault(shared_->model.opsets), outer);
  }
  return *shapes_;
}

}  // namespace popart
