#include "models/inference_mode.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>
#include <utility>

#include "core/log.hpp"
#include "graph/onnx/names.hpp"

namespace abele::models {
namespace {

using Json = nlohmann::json;
using Subgraph = std::shared_ptr<const OnnxGraph>;

constexpr auto recordKey = "abele.training";
constexpr int recordVersion = 1;

/// A node as it was in training mode.
struct TrainingNode {
  /// Among the model's batch norms and dropouts, with those of a body before the node that has it.
  std::int64_t index = 0;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainingNode, index, inputs, outputs)

bool hasModes(const OnnxNode& node) {
  return node.type == "BatchNormalization" || node.type == "Dropout";
}

void changeBodies(OnnxNode& node, const std::function<OnnxGraph(OnnxGraph)>& change) {
  for (auto& [name, attribute] : node.attributes) {
    if (auto* body = std::get_if<Subgraph>(&attribute))
      *body = std::make_shared<OnnxGraph>(change(**body));
  }
}

std::set<std::string> namesReadIn(const OnnxGraph& graph) {
  std::set<std::string> reads;
  for (const OnnxNode& node : graph.nodes) {
    reads.insert(node.inputs.begin(), node.inputs.end());
    for (const OnnxGraph* body : node.subgraphs()) reads.merge(namesCapturedBy(*body));
  }
  for (const OnnxValue& output : graph.outputs) reads.insert(output.name);
  reads.erase("");
  return reads;
}

/// Means and variances alternate among a batch norm's further outputs. In inference their readers
/// get the running ones.
OnnxNode standInFor(const OnnxNode& norm, std::size_t output) {
  return {"Identity", {norm.inputs[4 - output % 2]}, {norm.outputs[output]}};
}

struct ToInference {
  std::int64_t opset;
  const NodeFilter& only;
  std::int64_t index = 0;
  std::vector<TrainingNode> changed;

  OnnxGraph operator()(OnnxGraph graph) {
    const std::set<std::string> reads = namesReadIn(graph);
    for (OnnxNode& node : std::exchange(graph.nodes, {})) {
      changeBodies(node, std::ref(*this));
      if (hasModes(node)) {
        const TrainingNode before{index++, node.inputs, node.outputs};
        if ((!only || only(node)) && stopTraining(node, reads, graph.nodes))
          changed.push_back(before);
      }
      graph.nodes.push_back(std::move(node));
    }
    return graph;
  }

  /// Returns whether the node was training.
  bool stopTraining(OnnxNode& node, const std::set<std::string>& reads,
                    std::vector<OnnxNode>& earlier) const {
    bool wasTraining = false;
    if (opset < 7) {
      const Attribute old = std::exchange(node.attributes["is_test"], std::int64_t{1});
      const auto* wasTest = std::get_if<std::int64_t>(&old);
      wasTraining = wasTest == nullptr || *wasTest == 0;
    }
    if (node.type == "Dropout" && node.inputs.size() == 3) {
      node.inputs.pop_back();
      return true;
    }
    if (node.inputs.size() != 5 ||
        !isTrainingBatchNorm(node.type, node.attributes, node.outputs.size())) {
      return wasTraining;
    }
    for (std::size_t i = 1; i < node.outputs.size(); ++i) {
      if (reads.contains(node.outputs[i])) earlier.push_back(standInFor(node, i));
    }
    node.outputs.resize(1);
    node.attributes.erase("training_mode");
    return true;
  }
};

struct ToTraining {
  std::int64_t opset;
  const std::vector<TrainingNode>& recorded;
  /// All that the model defines.
  std::set<std::string> names;
  std::int64_t index = 0;
  std::size_t restored = 0;

  OnnxGraph operator()(OnnxGraph graph) {
    for (OnnxNode& node : std::exchange(graph.nodes, {})) {
      changeBodies(node, std::ref(*this));
      if (hasModes(node)) {
        const bool isNext = restored < recorded.size() && recorded[restored].index == index;
        if (isNext && restore(node, recorded[restored], graph.nodes)) ++restored;
        ++index;
      }
      graph.nodes.push_back(std::move(node));
    }
    return graph;
  }

  /// Returns whether the node is what saving made of `before`. If not, it may be left half changed.
  bool restore(OnnxNode& node, const TrainingNode& before, std::vector<OnnxNode>& earlier) const {
    const bool isNorm = node.type != "Dropout";
    std::vector<std::string> inputs = before.inputs;
    std::vector<std::string> outputs = before.outputs;
    if (isNorm) {
      outputs.resize(1);
    } else if (inputs.size() == 3) {
      if (!inputs.back().empty() && !names.contains(inputs.back())) return false;
      inputs.pop_back();
    }
    if (node.inputs != inputs || node.outputs != outputs || (isNorm && inputs.size() != 5))
      return false;

    node.inputs = before.inputs;
    node.outputs = before.outputs;
    node.attributes.erase("is_test");
    if (!isNorm) return true;
    if (opset >= 14 && node.domain.empty()) node.attributes["training_mode"] = std::int64_t{1};
    for (std::size_t i = 1; i < node.outputs.size(); ++i) {
      const OnnxNode standIn = standInFor(node, i);
      const auto isStandIn = [&](const OnnxNode& other) {
        return other.type == standIn.type && other.inputs == standIn.inputs &&
               other.outputs == standIn.outputs;
      };
      if (names.contains(node.outputs[i]) && std::erase_if(earlier, isStandIn) == 0) return false;
    }
    return true;
  }
};

/// None if the record is damaged, or is of another version or opset.
std::vector<TrainingNode> nodesRecordedIn(const std::string& text, std::int64_t opset) {
  try {
    const Json record = Json::parse(text);
    if (record.at("version") != recordVersion || record.at("opset") != opset) return {};
    return record.at("nodes").get<std::vector<TrainingNode>>();
  } catch (const Json::exception&) {
    return {};
  }
}

}  // namespace

bool isTrainingBatchNorm(std::string_view type, const Attributes& attributes,
                         std::size_t outputCount) {
  if (type != "BatchNormalization" || outputCount == 0) return false;
  const auto mode = attributes.find("training_mode");
  if (mode == attributes.end()) return outputCount > 1;
  const auto* flag = std::get_if<std::int64_t>(&mode->second);
  return flag != nullptr && *flag != 0;
}

OnnxModel inInferenceMode(OnnxModel model, const NodeFilter& only) {
  if (!model.opsets.contains("")) return model;
  ToInference change{model.opsets.at(""), only};
  model.graph = change(std::move(model.graph));
  if (change.changed.empty()) return model;
  const Json record{{"version", recordVersion}, {"opset", change.opset}, {"nodes", change.changed}};
  model.metadata[recordKey] = record.dump(-1, ' ', false, Json::error_handler_t::replace);
  return model;
}

OnnxModel asItWasTrained(OnnxModel model) {
  const auto record = model.metadata.extract(recordKey);
  if (record.empty() || !model.opsets.contains("")) return model;
  const std::int64_t opset = model.opsets.at("");
  const std::vector<TrainingNode> recorded = nodesRecordedIn(record.mapped(), opset);
  ToTraining change{opset, recorded, namesDefinedWithin(model.graph)};
  OnnxGraph graph = change(model.graph);
  if (!recorded.empty() && change.restored == recorded.size()) {
    model.graph = std::move(graph);
  } else {
    logAt(LogLevel::Warning,
          "the model's metadata '{}' does not fit its graph, so its batch norms and dropouts stay "
          "in inference mode",
          recordKey);
  }
  return model;
}

}  // namespace abele::models
