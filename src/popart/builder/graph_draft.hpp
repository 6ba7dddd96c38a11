#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"
#include "popart/tensorinfo.hpp"

namespace popart {

class ShapeInference;

/// One graph of a model that is being built: a Builder's state.
class GraphDraft {
 public:
  /// The main graph.
  explicit GraphDraft(abele::OnnxModel model);
  /// An empty subgraph.
  explicit GraphDraft(const GraphDraft* parent);
  ~GraphDraft();

  /// The graph so far, without the types of its outputs.
  const abele::OnnxGraph& graph() const { return graph_; }
  abele::OnnxGraph finishedGraph() const;
  abele::OnnxModel finishedModel() const;
  void setName(const std::string& name) { graph_.name = name; }
  void setMetadata(const std::string& key, const std::string& value);

  /// `name`, in the current scopes.
  std::string scoped(const std::string& name) const;
  /// `name`, in the current scopes, with the first suffix that makes it new to the whole model.
  TensorId newId(const std::string& name);

  void addInput(const TensorId& id, const TensorInfo& info);
  void addInitializer(const TensorId& id, const abele::Array& value);
  void addInputFromParent(const TensorId& id);
  void addOutput(const TensorId& id);
  /// Without a version, the node suits any opset of its domain.
  void addNode(abele::OnnxNode node, std::optional<int> version);

  /// Whether the id belongs to a graph around this one.
  bool isOuter(const TensorId& id) const { return parent_ != nullptr && parent_->ownerOf(id); }
  const TensorInfo& infoOf(const TensorId& id) const;
  const abele::OnnxNode& producerOf(const std::set<TensorId>& ids) const;
  /// Sets one of a node's attributes, or removes it.
  void setAttribute(const std::set<TensorId>& outputs, const std::string& name,
                    std::optional<abele::Attribute> value);

  std::vector<std::string> nameScopes;
  /// What each new node is given.
  abele::Attributes scopedAttributes;

 private:
  /// What a model's graphs have in common.
  struct Shared;

  const GraphDraft* ownerOf(const TensorId& id) const;
  const GraphDraft& requireOwnerOf(const TensorId& id) const;
  void define(const TensorId& id, std::optional<std::size_t> producer = std::nullopt);
  std::size_t producerIndex(const std::set<TensorId>& ids) const;
  ShapeInference& shapes() const;

  const GraphDraft* parent_ = nullptr;
  std::shared_ptr<Shared> shared_;
  abele::OnnxGraph graph_;
  /// This graph's own tensors, with the index of the node that makes each, if one does.
  std::map<TensorId, std::optional<std::size_t>> producers_;
  /// Made when it is needed, and dropped when an earlier node changes.
  mutable std::unique_ptr<ShapeInference> shapes_;
};

}  // namespace popart
