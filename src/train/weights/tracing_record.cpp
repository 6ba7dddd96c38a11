// PyTorch's older exporter writes only names. Parameters and buffers keep theirs, on an Identity if
// they were merged with an equal one. What it folds gets a name such as "onnx::MatMul_23". A node
// is named after its module, as in "/encoder/fc/Gemm", and in a second call "/encoder/fc_1/Gemm".

#include <algorithm>
#include <set>

#include "graph/onnx/annotations.hpp"
#include "models/inference_mode.hpp"
#include "train/weights/export_record.hpp"
#include "train/weights/value_traits.hpp"

namespace abele::train {
namespace {

constexpr std::string_view digits = "0123456789";

bool isMadeUp(const std::string& name) {
  return name.find_first_not_of(digits) == std::string::npos || name.starts_with("val_") ||
         name.find_first_of("/:") != std::string::npos;
}

/// Such as "/encoder/fc_1/". Empty if the node's name does not tell.
std::string scopeOf(const ModelOp& op) {
  return op.name().starts_with('/') ? op.name().substr(0, op.name().rfind('/') + 1) : "";
}

std::vector<std::string> partsOf(const std::string& scope) {
  std::vector<std::string> parts;
  for (std::size_t begin = 1, end = 0; (end = scope.find('/', begin)) != std::string::npos;
       begin = end + 1)
    parts.push_back(scope.substr(begin, end - begin));
  return parts;
}

/// "/layer1/layer1.0/conv/" is "layer1.0.conv" in PyTorch.
std::string dottedName(const std::string& module) {
  std::vector<std::string> names;
  for (const std::string& part : partsOf(module)) {
    if (!names.empty() && part.starts_with(names.back() + ".")) names.pop_back();
    names.push_back(part);
  }
  return fmt::to_string(fmt::join(names, "."));
}

/// The module's places in lists of layers: ".3" for "/encoder/layers.3/fc/".
std::string placesInLists(const std::string& module) {
  std::string places;
  for (const std::string& part : partsOf(module))
    places += part.substr(std::min(part.find('.'), part.size()));
  return places;
}

class TracingRecord : public ExportRecord {
 public:
  explicit TracingRecord(const ModelGraph& model) : model_(model) {
    bool namesMerged = false;
    for (const ModelOp* op : model.ops()) {
      const std::string scope = scopeOf(*op);
      for (std::size_t end = 0; (end = scope.find('/', end + 1)) != std::string::npos;)
        scopes_.insert(scope.substr(0, end + 1));
      const Value merged = isIdentity(*op) && op->result() ? op->operand() : Value();
      if (!merged || !merged->data || merged->hasProducer()) continue;
      namesMerged = true;
      copiesModules_ |= !isMadeUp(op->result()->id) && isFloat(merged.type()) &&
                        merged.size() > 1 && looksLearnt(merged->data);
    }
    // Simplifiers remove those Identity nodes, and state the shapes that the exporter does not.
    isSimplified_ = !namesMerged && !tensorMetadataOf(model.outline().graph).empty();
  }

  Origin originAt(Value stored, const Use& use, bool /*isShared*/) const override {
    const Value read = Graph::isAnonymous(use.operand().get()) ? stored : use.operand();
    const std::string module = moduleOf(*use.op);
    const bool isNamed = !isMadeUp(read->id);
    Origin origin{.kind = isNamed ? Origin::Named : Origin::Unknown, .isIntact = isNamed};
    if (!isNamed && module.size() > 1 && use.input > 0 &&
        use.op->is({"MatMul", "Gemm", "Conv", "ConvTranspose", "PRelu"})) {
      origin.names = {dottedName(module) + (use.input == 1 ? ".weight" : ".bias")};
    }

    const bool isLearnt = looksLearnt(stored->data);
    if (isNamed && (isLearnt || !isSimplified_)) {
      origin.owner = read->id;
    } else if (isLearnt) {
      origin.reader = module;
      // Each call folds a matrix anew, so equal ones are one parameter unless layers were copied.
      origin.owner = !copiesModules_ ? placesInLists(module) : module.empty() ? read->id : module;
    } else if (!module.empty()) {
      origin.owner = module;
      origin.call = scopeOf(*use.op);
    }
    return origin;
  }

  std::vector<std::string> losses() const override {
    constexpr std::string_view remedy =
        "Export with training=TrainingMode.TRAINING and do_constant_folding=False";
    std::vector<std::string> folded;
    std::vector<std::string> embeddings;
    bool keepsModes = false;
    for (const ModelOp* op : model_.ops()) {
      keepsModes |=
          op->type() == "Dropout" ||
          models::isTrainingBatchNorm(op->type(), op->attributes, op->output->slots.size());
      if (op->type() == "Conv" && op->operand(2) && op->operand(2)->id.starts_with("onnx::Conv"))
        folded.push_back(op->label);
      const Value table = op->type() == "Gather" ? op->operand() : Value();
      if (table && table->id.ends_with("weight") && table.rank() == 2 &&
          !onlyRowOfZeros(table->data))
        embeddings.push_back(table->id);
    }
    std::vector<std::string> sentences;
    if (!folded.empty()) {
      sentences.push_back(
          fmt::format("{} had a batch norm, which is folded into the weights and cannot train. {}",
                      listed(folded, "layer"), remedy));
    }
    if (!embeddings.empty()) {
      sentences.push_back(listed(embeddings, "embedding") +
                          " may have had a padding row, which will train. Export with dynamo=True");
    }
    if (!keepsModes) sentences.push_back(dropoutIsGone + std::string(remedy));
    return sentences;
  }

 private:
  /// The scope of the first call of the op's module.
  std::string moduleOf(const ModelOp& op) const {
    std::string module = scopeOf(op).substr(0, 1);
    for (const std::string& part : partsOf(scopeOf(op))) {
      const std::size_t last = part.find_last_not_of(digits);
      const bool isNumbered =
          last != std::string::npos && last + 1 < part.size() && part[last] == '_';
      const std::string first = fmt::format("{}{}/", module, part.substr(0, last));
      module = isNumbered && scopes_.contains(first) ? first : fmt::format("{}{}/", module, part);
    }
    return module;
  }

  const ModelGraph& model_;
  std::set<std::string> scopes_;
  /// Whether two parameters had the same random values, as the layers of a TransformerEncoder do.
  bool copiesModules_ = false;
  bool isSimplified_ = false;
};

}  // namespace

std::unique_ptr<ExportRecord> readTracingRecord(const ModelGraph& model) {
  if (producerOf(model.outline()) != "pytorch") return nullptr;
  return std::make_unique<TracingRecord>(model);
}

}  // namespace abele::train
