#include "abele/inspection.hpp"

#include <algorithm>

#include "train/options/checks.hpp"
#include "train/weights/export_record.hpp"
#include "train/weights/model.hpp"

namespace abele {
namespace {

/// Whether it is a string, a sequence, of 8-bit floats or the like.
bool hasUnknownType(Value value, const ModelGraph& model) {
  if (!value || value->hasProducer() || value.type() != DataType::UNDEFINED) return false;
  const auto input = std::ranges::find(model.fedInputs(), value->id, &OnnxValue::name);
  if (input == model.fedInputs().end()) return value->tensorType() == TensorType::Const;
  return input->type == DataType::UNDEFINED && !input->rest.empty();
}

std::string whyUnsupported(const ModelOp& op, const ModelGraph& model) {
  if (!op.isSupported()) return "Abele lacks the operator";
  for (const Value input : op.operands()) {
    if (hasUnknownType(input, model)) return fmt::format("Abele lacks the type of '{}'", input->id);
  }
  return {};
}

}  // namespace

Inspection inspect(const OnnxModel& model, const TrainerOptions& options) {
  ModelGraph graph = train::importForTraining(model, train::WeightRules::Evidence);
  Inspection inspection{model.opsets, graph.fedInputs()};
  for (const ModelOp* op : graph.ops()) {
    const std::string& domain = op->opid.domain;
    ++inspection.operators[domain.empty() ? op->type() : domain + "." + op->type()];
    const std::string reason = whyUnsupported(*op, graph);
    if (!reason.empty()) inspection.unsupported.push_back({op->label, op->type(), domain, reason});
  }
  inspection.losses = train::readRecord(graph)->losses();
  TrainerOptions settled = options;
  settled.loss = train::chosenLoss(model, options);
  inspection.weights = train::chooseWeights(graph, settled).weights;
  inspection.outputs = graph.outline().graph.outputs;
  return inspection;
}

Inspection inspect(const OnnxModel& model) { return inspect(model, {}); }

}  // namespace abele
