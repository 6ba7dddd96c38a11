#include "train/weights/export_record.hpp"

#include "core/wording.hpp"
#include "graph/onnx/annotations.hpp"

namespace abele::train {
namespace {

/// Of scikit-learn's fitted values, only these are fitted to the loss. The rest are those of steps
/// that prepare the data, such as a scaler's or a PCA's.
class ScikitLearnRecord : public ExportRecord {
 public:
  Origin originAt(Value stored, const Use& /*use*/, bool /*isShared*/) const override {
    const bool isModels = stored->id.find("coef") != std::string::npos ||
                          stored->id.find("intercept") != std::string::npos ||
                          stored->id.find(".lora_") != std::string::npos;
    return {.kind = isModels ? Origin::Parameter : Origin::Computed, .isIntact = true, .owner = ""};
  }
};

}  // namespace

std::unique_ptr<ExportRecord> readRecord(const ModelGraph& model) {
  if (auto record = readDynamoRecord(model)) return record;
  if (auto record = readTracingRecord(model)) return record;
  if (producerOf(model.outline()) == "skl2onnx") return std::make_unique<ScikitLearnRecord>();
  return std::make_unique<ExportRecord>();
}

std::string listed(const std::vector<std::string>& names, std::string_view noun) {
  return fmt::format("{} ({})", counted(std::ssize(names), noun), cited(names));
}

}  // namespace abele::train
