#include "abele/inspection.hpp"

#include <set>

#include "core/error.hpp"
#include "graph/ir/import.hpp"
#include "graph/ir/inline_calls.hpp"
#include "train/model_edits.hpp"
#include "train/weights.hpp"

namespace abele {
namespace {

/// The inputs and initializers that are strings, sequences, 8-bit floats and the like.
std::set<std::string> ofUnknownTypes(const OnnxGraph& graph,
                                     const std::vector<WeightInfo>& weights) {
  std::set<std::string> names;
  for (const OnnxValue& input : graph.fedInputs()) {
    if (input.type == DataType::UNDEFINED && !input.rest.empty()) names.insert(input.name);
  }
  for (const WeightInfo& weight : weights) {
    if (weight.type == DataType::UNDEFINED) names.insert(weight.name);
  }
  return names;
}

std::string whyUnsupported(const OnnxNode& node, const Opsets& opsets,
                           const std::set<std::string>& ofUnknownType) {
  if (findOperator(node, opsets) == nullptr) return "Abele lacks the operator";
  for (const std::string& input : node.inputs) {
    if (ofUnknownType.contains(input)) return fmt::format("Abele lacks the type of '{}'", input);
  }
  return {};
}

}  // namespace

Inspection inspect(const OnnxModel& model, const TrainerOptions& options) {
  const train::ChosenWeights chosen = train::chooseWeights(model, options);
  const OnnxModel flat = inlineCalls(model);
  const OnnxGraph& graph = flat.graph;
  Inspection inspection{model.opsets, graph.fedInputs(), chosen.model.graph.outputs,
                        chosen.weights};
  const std::set<std::string> ofUnknownType = ofUnknownTypes(graph, chosen.weights);
  for (const OnnxNode& outer : graph.nodes) {
    train::forNodesWithin(outer, [&](const OnnxNode& node) {
      ++inspection.operators[node.domain.empty() ? node.type : node.domain + "." + node.type];
      const std::string reason = whyUnsupported(node, flat.opsets, ofUnknownType);
      if (reason.empty()) return;
      inspection.unsupported.push_back({train::labelOf(node), node.type, node.domain, reason});
    });
  }
  return inspection;
}

Inspection inspect(const OnnxModel& model) { return inspect(model, {}); }

}  // namespace abele
