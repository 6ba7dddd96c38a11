#include "abele/onnx_model.hpp"

#include <algorithm>
#include <iterator>
#include <set>

namespace abele {

std::vector<const OnnxGraph*> OnnxNode::subgraphs() const {
  std::vector<const OnnxGraph*> graphs;
  for (const auto& [key, value] : attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const OnnxGraph>>(&value)) {
      graphs.push_back(graph->get());
    }
  }
  return graphs;
}

std::vector<OnnxValue> OnnxGraph::fedInputs() const {
  std::set<std::string_view> initialized;
  for (const OnnxInitializer& initializer : initializers) initialized.insert(initializer.name);
  std::vector<OnnxValue> fed;
  std::ranges::copy_if(inputs, std::back_inserter(fed),
                       [&](const OnnxValue& input) { return !initialized.contains(input.name); });
  return fed;
}

OnnxModel OnnxModel::fromBytesOrPath(const std::string& bytesOrPath) {
  const bool isBytes = std::ranges::any_of(bytesOrPath, [](unsigned char c) { return c < ' '; });
  return isBytes ? parse(bytesOrPath) : load(bytesOrPath);
}

}  // namespace abele
