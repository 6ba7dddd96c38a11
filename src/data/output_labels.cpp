#include "data/output_labels.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/loss_names.hpp"
#include "data/tables/targets.hpp"

namespace abele::data {

bool takesUsualLabels(const std::string& loss, const Dataset::Contents& contents) {
  if (!contents.has(labelsArray)) return false;
  const std::vector<NamedLoss> losses = lossesIn(loss);
  const NamedLoss& first = losses.front();
  if (contents.table || first.output.empty() || first.labelsName() == labelsArray ||
      (first.labels.empty() && !contents.has(first.output)))
    return true;
  const auto later = std::ranges::find(losses, labelsArray, &NamedLoss::labelsName);
  if (later != losses.end() && !contents.classNames.empty()) {
    fail("the classes of {} have names, so the loss of {} must be given first",
         contents.description, cited(later->output));
  }
  return false;
}

std::vector<std::string> usualTargets(const std::string& loss, std::vector<std::string> targets) {
  const std::vector<NamedLoss> losses = lossesIn(loss);
  const NamedLoss& first = losses.front();
  if (first.output.empty()) return targets;
  if (std::ranges::count(targets, first.labelsName()) > 0) return {first.labelsName()};
  if (!first.labels.empty() && first.labels != labelsArray) return {};
  for (const NamedLoss& each : losses) std::erase(targets, each.labelsName());
  return targets;
}

void addNamedTargets(const std::string& loss, const std::vector<std::string>& targets,
                     Dataset::Contents& contents) {
  const std::vector<NamedLoss> losses = lossesIn(loss);
  if (losses.front().output.empty() && loss != functionLossName) return;
  const Table& table = *contents.table;
  const std::vector<std::string> usual = usualTargets(loss, targets);
  for (const std::string& name : targets) {
    if (usual == std::vector{name}) {
      contents.sources.emplace(name, contents.sources.at(labelsArray));
    } else if (!table.columns()[table.column(name, targetReason)].isText()) {
      contents.sources.emplace(name, targetValues(table, {name}));
    } else {
      contents.refusals[name] = fmt::format(
          "the target {} of {} is text, and only the first loss takes names of classes; give its "
          "loss first, or number its classes from 0",
          cited(name), contents.description);
    }
  }
}

Preprocessing recordForOutput(Preprocessing record, const std::string& output) {
  const std::vector<NamedLoss> losses = lossesIn(record.loss);
  if (losses.front().output.empty()) return record;
  const auto own = std::ranges::find(losses, output, &NamedLoss::output);
  if (own != losses.begin()) record.classes.clear();
  if (record.table) {
    std::vector<std::string>& targets = record.table->targets;
    if (own == losses.begin()) {
      targets = usualTargets(record.loss, targets);
    } else if (own == losses.end() || own->labelsName() != labelsArray) {
      std::erase_if(targets, [&](const std::string& target) {
        return own == losses.end() || target != own->labelsName();
      });
    }
  }
  record.loss = own == losses.end() ? "" : own->kind;
  return record;
}

}  // namespace abele::data
