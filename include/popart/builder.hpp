#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "popart/attributenames.hpp"
#include "popart/builder.gen.hpp"
#include "popart/graphcoreopset.hpp"
#include "popart/inputsettings.hpp"
#include "popart/op.hpp"
#include "popart/operatoridentifier.hpp"
#include "popart/recomputetype.hpp"
#include "popart/tensorinfo.hpp"
#include "popart/vendored/any.hpp"
#include "popart/vendored/optional.hpp"

namespace popart {

/// Names a node by one or more of its outputs.
struct NodeOutputs {
  NodeOutputs(const TensorId& id) : ids{id} {}
  NodeOutputs(const char* id) : ids{id} {}
  NodeOutputs(std::set<TensorId> all) : ids(std::move(all)) {}
  NodeOutputs(std::initializer_list<TensorId> all) : ids(all) {}

  std::set<TensorId> ids;
};

/// Builds an ONNX model, node by node.
///
/// Output i of a node is called "<scope>/<OpType>:<i>", and an input is called by its scope and its
/// debug name. A name that the model already has gets "/1", "/2" and so on appended.
///
/// Each node is checked as it is added: an unknown input, or a wrong shape or type, throws and
/// leaves the model as it was. A node that cannot be checked, because Abele lacks the operator or
/// an input has no shape, is accepted, and its outputs have no shape.
class Builder {
 public:
  static std::unique_ptr<Builder> create();
  /// Continues a model, given as its bytes or as a path.
  static std::unique_ptr<Builder> createFromOnnxModel(const std::string& modelProtoOrFilename);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  /// A graph for call, logical_if, loop or scan, owned by this builder. It can read the tensors of
  /// the graphs around it.
  Builder& createSubgraphBuilder();
  Builder* getParent() const { return parent_; }
  bool hasParent() const { return parent_ != nullptr; }
  void setGraphName(const std::string& name);

  /// The serialised model. For a subgraph's builder, that is a model of the subgraph alone.
  std::string getModelProto() const;
  void saveModelProto(const std::string& path) const;

  // Inputs and outputs.

  TensorId addInputTensor(const TensorInfo& info, const DebugContext& debugContext = {});
  TensorId addInputTensor(const std::string& dataType, const Shape& shape,
                          const DebugContext& debugContext = {});
  TensorId addInputTensor(const TensorInfo& info, const InputSettings& settings,
                          const DebugContext& debugContext = {});
  TensorId addInputTensor(const std::string& dataType, const Shape& shape,
                          const InputSettings& settings, const DebugContext& debugContext = {});
  TensorId addUntypedInputTensor(const DebugContext& debugContext = {});
  /// Copies the data.
  TensorId addInitializedInputTensor(const ConstVoidData& data,
                                     const DebugContext& debugContext = {});
  /// An input with the id and shape of a tensor in a graph around this one. If the node that runs
  /// this graph has no arguments for such inputs, they are those tensors themselves.
  void addInputTensorFromParentGraph(const TensorId& id);
  void addOutputTensor(const TensorId& id);

  // Nodes.

  AiOnnxOpset6 aiOnnxOpset6() { return {*graph_, "", 6}; }
  AiOnnxOpset7 aiOnnxOpset7() { return {*graph_, "", 7}; }
  AiOnnxOpset8 aiOnnxOpset8() { return {*graph_, "", 8}; }
  AiOnnxOpset9 aiOnnxOpset9() { return {*graph_, "", 9}; }
  AiOnnxOpset10 aiOnnxOpset10() { return {*graph_, "", 10}; }
  AiOnnxOpset11 aiOnnxOpset11() { return {*graph_, "", 11}; }
  AiGraphcoreOpset1 aiGraphcoreOpset1() { return {*graph_, Domain::ai_graphcore, 1}; }

  /// A node of any operator. An attribute is an integer, a bool, a float, a string, a vector of
  /// integers, floats or strings, a ConstVoidData, or a subgraph as a `const Builder*`.
  std::vector<TensorId> customOp(const OperatorIdentifier& opid, int opsetVersion,
                                 const std::vector<TensorId>& inputs, unsigned numOutputs,
                                 const std::map<std::string, any>& attributes,
                                 const DebugContext& debugContext = {});
  /// The same, with outputs of the given ids, which must be new.
  void customOp(const OperatorIdentifier& opid, int opsetVersion,
                const std::vector<TensorId>& inputs, const std::vector<TensorId>& outputs,
                const std::map<std::string, any>& attributes,
                const DebugContext& debugContext = {});

  /// A Constant that holds `shape`, and a Reshape to it.
  TensorId reshape_const(const AiOnnxOpset6& opset, const std::vector<TensorId>& args,
                         const Shape& shape, const std::string& name = {});

  // Tensors.

  std::vector<TensorId> getInputTensorIds() const;
  std::vector<TensorId> getOutputTensorIds() const;
  /// The nodes' outputs, except those that are outputs of the graph.
  std::vector<TensorId> getValueTensorIds() const;
  /// The initializers.
  std::vector<TensorId> getTrainableTensorIds() const;
  bool isInitializer(const TensorId& id) const;
  /// If the shape is not known, these throw an error that says why.
  Shape getTensorShape(const TensorId& id) const;
  DataType getTensorDataType(const TensorId& id) const;
  /// NumPy's name for the type, such as "float32".
  std::string getTensorDtypeString(const TensorId& id) const;

  // Scopes, which apply to what is added while they are set.

  void pushNameScope(const std::string& name);
  void popNameScope();
  /// The scopes, each followed by "/", and then `name`.
  std::string getNameScope(const std::string& name = {}) const;

  /// Gives an attribute, of any kind that customOp takes but a subgraph, to each new node.
  void setAttribute(const std::string& name, const any& value);
  void clearAttribute(const std::string& name);
  bool hasAttribute(const std::string& name) const;
  /// Holds any integer as std::int64_t, a float as double, and text as std::string.
  any getAttribute(const std::string& name) const;
  std::int64_t getVirtualGraph() const;
  std::int64_t getPipelineStage() const;
  std::int64_t getExecutionPhase() const;

  // A node's attributes. Adding one twice, or asking for one that is missing, is an error.

  void addNodeAttribute(const std::string& name, const any& value, const NodeOutputs& node);
  void removeNodeAttribute(const std::string& name, const NodeOutputs& node);
  bool nodeHasAttribute(const std::string& name, const NodeOutputs& node) const;
  std::vector<std::string> getAllNodeAttributeNames(const NodeOutputs& node) const;
  bool getBoolNodeAttribute(const std::string& name, const NodeOutputs& node) const;
  std::int64_t getInt64NodeAttribute(const std::string& name, const NodeOutputs& node) const;
  float getFloatNodeAttribute(const std::string& name, const NodeOutputs& node) const;
  std::string getStringNodeAttribute(const std::string& name, const NodeOutputs& node) const;
  std::vector<std::int64_t> getInt64VectorNodeAttribute(const std::string& name,
                                                        const NodeOutputs& node) const;
  std::vector<float> getFloatVectorNodeAttribute(const std::string& name,
                                                 const NodeOutputs& node) const;
  std::vector<std::string> getStringVectorNodeAttribute(const std::string& name,
                                                        const NodeOutputs& node) const;

  // Placement and recomputation, which are stored as attributes.

  void virtualGraph(const NodeOutputs& node, std::int64_t value = 0);
  void pipelineStage(const NodeOutputs& node, std::int64_t value);
  void executionPhase(const NodeOutputs& node, std::int64_t value = 0);
  std::int64_t getVirtualGraph(const NodeOutputs& node) const;
  std::int64_t getPipelineStage(const NodeOutputs& node) const;
  std::int64_t getExecutionPhase(const NodeOutputs& node) const;
  void recomputeOutputInBackwardPass(const NodeOutputs& node,
                                     RecomputeType value = RecomputeType::Recompute);
  bool getRecomputeOutputInBackwardPass(const NodeOutputs& node) const;
  /// Returns new ids: the outputs of Identity nodes that are kept for the backward pass.
  std::vector<TensorId> checkpointOutput(const std::vector<TensorId>& ids);

  // Hints for an IPU. They are stored as attributes, and have no effect on a CPU.

  void setInplacePreferences(const NodeOutputs& node,
                             const std::map<std::string, float>& priorities);
  void excludePatterns(const NodeOutputs& node, const std::vector<std::string>& patternNames);
  /// The modes are "input_channels", "reducing_dim", "output_channels" and "none".
  void setSerializeMatMul(const NodeOutputs& node, const std::string& mode, std::int64_t factor = 0,
                          bool keep_precision = false);
  void setAvailableMemoryProportion(const NodeOutputs& node, float proportion);
  void setPartialsType(const NodeOutputs& node, const std::string& partialsType);
  /// "FLOAT" unless it was set.
  std::string getPartialsType(const NodeOutputs& node) const;

 private:
  friend class NodeDraft;

  explicit Builder(std::unique_ptr<GraphDraft> graph, Builder* parent = nullptr);

  std::unique_ptr<GraphDraft> graph_;
  Builder* parent_;
  std::vector<std::unique_ptr<Builder>> children_;
};

}  // namespace popart
