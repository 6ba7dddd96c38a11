// The methods of Builder that set and read attributes.

#include <ranges>

#include "core/error.hpp"
#include "popart/builder.hpp"
#include "popart/builder/graph_draft.hpp"
#include "popart/builder/node_draft.hpp"

namespace popart {
namespace {

using abele::require;

template <class T>
T attributeAs(const abele::OnnxNode& node, const std::string& name, std::string_view kind) {
  const auto found = node.attributes.find(name);
  require(found != node.attributes.end() && std::holds_alternative<T>(found->second),
          "the {} node that makes {} has no attribute '{}' that is {}", node.type, node.outputs,
          name, kind);
  return std::get<T>(found->second);
}

std::int64_t scopedInteger(const Builder& builder, const std::string& name) {
  const any value = builder.getAttribute(name);
  require(value.type() == typeid(std::int64_t), "attribute '{}' is not an integer", name);
  return any_cast<std::int64_t>(value);
}

}  // namespace

void Builder::setAttribute(const std::string& name, const any& value) {
  graph_->scopedAttributes[name] = toAttribute(name, value);
}

void Builder::clearAttribute(const std::string& name) { graph_->scopedAttributes.erase(name); }

bool Builder::hasAttribute(const std::string& name) const {
  return graph_->scopedAttributes.contains(name);
}

any Builder::getAttribute(const std::string& name) const {
  require(hasAttribute(name), "attribute '{}' is not set for new nodes", name);
  return std::visit([](const auto& held) { return any(held); }, graph_->scopedAttributes.at(name));
}

std::int64_t Builder::getVirtualGraph() const {
  return scopedInteger(*this, sVirtualGraphAttribute);
}

std::int64_t Builder::getPipelineStage() const {
  return scopedInteger(*this, sPipelineStageAttribute);
}

std::int64_t Builder::getExecutionPhase() const {
  return scopedInteger(*this, sExecutionPhaseAttribute);
}

void Builder::addNodeAttribute(const std::string& name, const any& value, const NodeOutputs& node) {
  require(!nodeHasAttribute(name, node), "the node that makes {} already has attribute '{}'",
          node.ids, name);
  graph_->setAttribute(node.ids, name, toAttribute(name, value));
}

void Builder::removeNodeAttribute(const std::string& name, const NodeOutputs& node) {
  require(nodeHasAttribute(name, node), "the node that makes {} has no attribute '{}'", node.ids,
          name);
  graph_->setAttribute(node.ids, name, std::nullopt);
}

bool Builder::nodeHasAttribute(const std::string& name, const NodeOutputs& node) const {
  return graph_->producerOf(node.ids).attributes.contains(name);
}

std::vector<std::string> Builder::getAllNodeAttributeNames(const NodeOutputs& node) const {
  const auto names = std::views::keys(graph_->producerOf(node.ids).attributes);
  return {names.begin(), names.end()};
}

bool Builder::getBoolNodeAttribute(const std::string& name, const NodeOutputs& node) const {
  return getInt64NodeAttribute(name, node) != 0;
}

std::int64_t Builder::getInt64NodeAttribute(const std::string& name,
                                            const NodeOutputs& node) const {
  return attributeAs<std::int64_t>(graph_->producerOf(node.ids), name, "an integer");
}

float Builder::getFloatNodeAttribute(const std::string& name, const NodeOutputs& node) const {
  return attributeAs<double>(graph_->producerOf(node.ids), name, "a float");
}

std::string Builder::getStringNodeAttribute(const std::string& name,
                                            const NodeOutputs& node) const {
  return attributeAs<std::string>(graph_->producerOf(node.ids), name, "a string");
}

std::vector<std::int64_t> Builder::getInt64VectorNodeAttribute(const std::string& name,
                                                               const NodeOutputs& node) const {
  return attributeAs<Shape>(graph_->producerOf(node.ids), name, "a list of integers");
}

std::vector<float> Builder::getFloatVectorNodeAttribute(const std::string& name,
                                                        const NodeOutputs& node) const {
  const auto values =
      attributeAs<std::vector<double>>(graph_->producerOf(node.ids), name, "a list of floats");
  return {values.begin(), values.end()};
}

std::vector<std::string> Builder::getStringVectorNodeAttribute(const std::string& name,
                                                               const NodeOutputs& node) const {
  return attributeAs<std::vector<std::string>>(graph_->producerOf(node.ids), name,
                                               "a list of strings");
}

void Builder::virtualGraph(const NodeOutputs& node, std::int64_t value) {
  addNodeAttribute(sVirtualGraphAttribute, value, node);
}

void Builder::pipelineStage(const NodeOutputs& node, std::int64_t value) {
  addNodeAttribute(sPipelineStageAttribute, value, node);
}

void Builder::executionPhase(const NodeOutputs& node, std::int64_t value) {
  addNodeAttribute(sExecutionPhaseAttribute, value, node);
}

std::int64_t Builder::getVirtualGraph(const NodeOutputs& node) const {
  return getInt64NodeAttribute(sVirtualGraphAttribute, node);
}

std::int64_t Builder::getPipelineStage(const NodeOutputs& node) const {
  return getInt64NodeAttribute(sPipelineStageAttribute, node);
}

std::int64_t Builder::getExecutionPhase(const NodeOutputs& node) const {
  return getInt64NodeAttribute(sExecutionPhaseAttribute, node);
}

void Builder::recomputeOutputInBackwardPass(const NodeOutputs& node, RecomputeType value) {
  addNodeAttribute(sRecomputeOutputAttribute, static_cast<int>(value), node);
}

bool Builder::getRecomputeOutputInBackwardPass(const NodeOutputs& node) const {
  return getInt64NodeAttribute(sRecomputeOutputAttribute, node) ==
         static_cast<int>(RecomputeType::Recompute);
}

void Builder::setInplacePreferences(const NodeOutputs& node,
                                    const std::map<std::string, float>& priorities) {
  const auto names = std::views::keys(priorities);
  const auto values = std::views::values(priorities);
  addNodeAttribute(sInplaceOpNames, std::vector(names.begin(), names.end()), node);
  addNodeAttribute(sInplaceOpPriorities, std::vector(values.begin(), values.end()), node);
}

void Builder::excludePatterns(const NodeOutputs& node,
                              const std::vector<std::string>& patternNames) {
  addNodeAttribute(sExcludePatternsAttribute, patternNames, node);
}

void Builder::setSerializeMatMul(const NodeOutputs& node, const std::string& mode,
                                 std::int64_t factor, bool keep_precision) {
  const std::set<std::string> modes = {"input_channels", "none", "output_channels", "reducing_dim"};
  require(modes.contains(mode), "a MatMul cannot be serialised by '{}'; the modes are {}", mode,
          modes);
  if (mode == "none") return;
  addNodeAttribute(sSerializeMatMulModeAttribute, mode, node);
  addNodeAttribute(sSerializeMatMulFactorAttribute, factor, node);
  addNodeAttribute(sSerializeMatMulPrecisionAttribute, keep_precision, node);
}

void Builder::setAvailableMemoryProportion(const NodeOutputs& node, float proportion) {
  require(0 < proportion && proportion <= 1, "a memory proportion must be in (0, 1], but is {}",
          proportion);
  addNodeAttribute(sAvailMemAttribute, proportion, node);
}

void Builder::setPartialsType(const NodeOutputs& node, const std::string& partialsType) {
  addNodeAttribute(sPartialsTypeAttribute, partialsType, node);
}

std::string Builder::getPartialsType(const NodeOutputs& node) const {
  const bool isSet = nodeHasAttribute(sPartialsTypeAttribute, node);
  return isSet ? getStringNodeAttribute(sPartialsTypeAttribute, node) : "FLOAT";
}

}  // namespace popart
