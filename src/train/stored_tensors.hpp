// Finding and removing the tensors whose values a model holds.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "abele/onnx_model.hpp"

namespace abele::train {

struct StoredTensor {
  std::string name;
  Array value;
  /// Whether the tensor that was asked for is the transpose of this matrix.
  bool transposed = false;
};

/// What a tensor is, if it is stored, or is an Identity or a Transpose of a stored matrix.
std::optional<StoredTensor> findStored(const std::string& tensor, const OnnxGraph& graph);

/// How many inputs of nodes, subgraphs and outputs of the graph name each tensor.
std::map<std::string, std::int64_t> readsIn(const OnnxGraph& graph);
/// Removes the tensor if nothing reads it, and then whatever only served to make it.
void dropIfUnread(const std::string& tensor, OnnxGraph& graph);

/// `wanted`, with a number behind it if the graph has a tensor of that name.
std::string unusedName(const std::string& wanted, const OnnxGraph& graph);

template <class T>
T attributeOr(const OnnxNode& node, std::string_view name, const T& fallback) {
  const auto found = node.attributes.find(name);
  const T* value = found == node.attributes.end() ? nullptr : std::get_if<T>(&found->second);
  return value == nullptr ? fallback : *value;
}

}  // namespace abele::train
