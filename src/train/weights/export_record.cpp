#include "train/weights/export_record.hpp"

#include "core/wording.hpp"

namespace abele::train {

std::unique_ptr<ExportRecord> readRecord(const ModelGraph& model) {
  if (auto record = readDynamoRecord(model)) return record;
  if (auto record = readTracingRecord(model)) return record;
  return std::make_unique<ExportRecord>();
}

std::string listed(const std::vector<std::string>& names, std::string_view noun) {
  return fmt::format("{} ({})", counted(std::ssize(names), noun), cited(names));
}

}  // namespace abele::train
