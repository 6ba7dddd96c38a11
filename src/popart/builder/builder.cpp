#include "popart/builder.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "popart/builder/graph_draft.hpp"
#include "popart/builder/node_draft.hpp"

namespace popart {
namespace {

template <class Named>
std::vector<TensorId> namesOf(const std::vector<Named>& all) {
  std::vector<TensorId> names(all.size());
  std::ranges::transform(all, names.begin(), &Named::name);
  return names;
}

std::string nameOr(const DebugContext& debugContext, const char* fallback) {
  return debugContext.getPathName().empty() ? fallback : debugContext.getPathName();
}

}  // namespace

Builder::Builder(std::unique_ptr<GraphDraft> graph, Builder* parent)
    : graph_(std::move(graph)), parent_(parent) {}

Builder::~Builder() = default;

std::unique_ptr<Builder> Builder::create() {
  abele::OnnxModel empty{.graph = {.name = "BuilderGraph_0"}};
  return std::unique_ptr<Builder>(new Builder(std::make_unique<GraphDraft>(std::move(empty))));
}

std::unique_ptr<Builder> Builder::createFromOnnxModel(const std::string& modelProtoOrFilename) {
  abele::OnnxModel model = abele::OnnxModel::fromBytesOrPath(modelProtoOrFilename);
  return std::unique_ptr<Builder>(new Builder(std::make_unique<GraphDraft>(std::move(model))));
}

Builder& Builder::createSubgraphBuilder() {
  std::unique_ptr<Builder> child(new Builder(std::make_unique<GraphDraft>(graph_.get()), this));
  return *children_.emplace_back(std::move(child));
}

void Builder::setGraphName(const std::string& name) { graph_->setName(name); }

std::string Builder::getModelProto() const { return graph_->finishedModel().serialize(); }

void Builder::saveModelProto(const std::string& path) const { graph_->finishedModel().save(path); }

TensorId Builder::addInputTensor(const TensorInfo& info, const DebugContext& debugContext) {
  TensorId id = graph_->newId(nameOr(debugContext, "input"));
  graph_->addInput(id, info);
  return id;
}

TensorId Builder::addInputTensor(const std::string& dataType, const Shape& shape,
                                 const DebugContext& debugContext) {
  return addInputTensor(TensorInfo(dataType, shape), debugContext);
}

TensorId Builder::addInputTensor(const TensorInfo& info, const InputSettings& settings,
                                 const DebugContext& debugContext) {
  TensorId id = addInputTensor(info, debugContext);
  const auto record = [&](const char* key, auto value) {
    graph_->setMetadata(fmt::format("{}/{}", key, id), std::to_string(static_cast<int>(value)));
  };
  record(sReplicatedStreamMode, settings.replicatedStreamMode());
  record(sTileSetAttribute, settings.tileSet());
  record(sExchangeStrategyAttribute, settings.exchangeStrategy());
  return id;
}

TensorId Builder::addInputTensor(const std::string& dataType, const Shape& shape,
                                 const InputSettings& settings, const DebugContext& debugContext) {
  return addInputTensor(TensorInfo(dataType, shape), settings, debugContext);
}

TensorId Builder::addUntypedInputTensor(const DebugContext& debugContext) {
  return addInputTensor(TensorInfo(), debugContext);
}

TensorId Builder::addInitializedInputTensor(const ConstVoidData& data,
                                            const DebugContext& debugContext) {
  TensorId id = graph_->newId(nameOr(debugContext, "init_input"));
  graph_->addInitializer(id, toArray(data));
  return id;
}

void Builder::addInputTensorFromParentGraph(const TensorId& id) { graph_->addInputFromParent(id); }

void Builder::addOutputTensor(const TensorId& id) { graph_->addOutput(id); }

std::vector<TensorId> Builder::customOp(const OperatorIdentifier& opid, int opsetVersion,
                                        const std::vector<TensorId>& inputs, unsigned numOutputs,
                                        const std::map<std::string, any>& attributes,
                                        const DebugContext& debugContext) {
  return NodeDraft(*graph_, opid.domain, opsetVersion, opid.type, inputs, debugContext)
      .with(attributes)
      .outputs(numOutputs);
}

void Builder::customOp(const OperatorIdentifier& opid, int opsetVersion,
                       const std::vector<TensorId>& inputs, const std::vector<TensorId>& outputs,
                       const std::map<std::string, any>& attributes,
                       const DebugContext& debugContext) {
  NodeDraft(*graph_, opid.domain, opsetVersion, opid.type, inputs, debugContext)
      .with(attributes)
      .outputsNamed(outputs);
}

TensorId Builder::reshape_const(const AiOnnxOpset6& opset, const std::vector<TensorId>& args,
                                const Shape& shape, const std::string& name) {
  abele::require(args.size() == 1, "reshape_const takes one tensor, but was given {}", args);
  const TensorInfo info(DataType::INT64, {std::ssize(shape)});
  return opset.reshape({args[0], opset.constant({shape.data(), info}, name + "_const")}, name);
}

std::vector<TensorId> Builder::checkpointOutput(const std::vector<TensorId>& ids) {
  std::vector<TensorId> kept;
  kept.reserve(ids.size());
  for (const TensorId& id : ids) {
    kept.push_back(
        NodeDraft(*graph_, "", std::nullopt, "Identity", {id}, {})
            .with(sRecomputeOutputAttribute, static_cast<std::int64_t>(RecomputeType::Checkpoint))
            .output());
  }
  return kept;
}

std::vector<TensorId> Builder::getInputTensorIds() const { return namesOf(graph_->graph().inputs); }

std::vector<TensorId> Builder::getOutputTensorIds() const {
  return namesOf(graph_->graph().outputs);
}

std::vector<TensorId> Builder::getValueTensorIds() const {
  const std::vector<TensorId> outputs = getOutputTensorIds();
  std::vector<TensorId> values;
  for (const abele::OnnxNode& node : graph_->graph().nodes) {
    std::ranges::copy_if(node.outputs, std::back_inserter(values), [&](const TensorId& id) {
      return !id.empty() && std::ranges::count(outputs, id) == 0;
    });
  }
  return values;
}

std::vector<TensorId> Builder::getTrainableTensorIds() const {
  return namesOf(graph_->graph().initializers);
}

bool Builder::isInitializer(const TensorId& id) const {
  return std::ranges::count(graph_->graph().initializers, id, &abele::OnnxInitializer::name) > 0;
}

Shape Builder::getTensorShape(const TensorId& id) const { return graph_->infoOf(id).shape(); }

DataType Builder::getTensorDataType(const TensorId& id) const {
  return graph_->infoOf(id).dataType();
}

std::string Builder::getTensorDtypeString(const TensorId& id) const {
  return graph_->infoOf(id).data_type_lcase();
}

void Builder::pushNameScope(const std::string& name) { graph_->nameScopes.push_back(name); }

void Builder::popNameScope() {
  abele::require(!graph_->nameScopes.empty(), "there is no name scope to pop");
  graph_->nameScopes.pop_back();
}

std::string Builder::getNameScope(const std::string& name) const { return graph_->scoped(name); }

}  // namespace popart
