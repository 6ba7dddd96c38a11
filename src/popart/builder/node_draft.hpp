#pragma once

#include <any>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"
#include "popart/domainopset.hpp"

namespace popart {

/// A copy of the caller's data.
abele::Array toArray(const ConstVoidData& data);
/// Throws, naming the attribute, if ONNX has no kind for the value.
abele::Attribute toAttribute(const std::string& name, const std::any& value);

/// A node that is still being given its attributes. Asking for its outputs adds it to the graph.
/// The work is all out of line, which keeps some 200 generated callers quick to compile.
class NodeDraft {
 public:
  /// Without a version, the node suits any opset of its domain.
  NodeDraft(GraphDraft& graph, const std::string& domain, std::optional<int> version,
            std::string type, std::vector<TensorId> inputs, const DebugContext& debugContext);

  NodeDraft& with(const char* name, std::int64_t value);
  NodeDraft& with(const char* name, float value);
  NodeDraft& with(const char* name, const std::string& value);
  NodeDraft& with(const char* name, const std::vector<std::int64_t>& values);
  NodeDraft& with(const char* name, const std::vector<float>& values);
  NodeDraft& with(const char* name, const std::vector<std::string>& values);
  NodeDraft& with(const char* name, const ConstVoidData& value);
  NodeDraft& with(const char* name, const Builder& subgraph);
  NodeDraft& with(const std::map<std::string, std::any>& attributes);
  NodeDraft& withType(const char* name, const std::string& typeName);

  template <class T>
  NodeDraft& with(const char* name, const std::optional<T>& value) {
    return value ? with(name, *value) : *this;
  }

  template <class T>
  NodeDraft& withUnlessEmpty(const char* name, const std::vector<T>& values) {
    return values.empty() ? *this : with(name, values);
  }

  TensorId output();
  std::vector<TensorId> outputs(unsigned count);
  void outputsNamed(std::vector<TensorId> ids);

 private:
  NodeDraft& set(const std::string& name, abele::Attribute value);

  GraphDraft& graph_;
  std::optional<int> version_;
  abele::OnnxNode node_;
};

}  // namespace popart
