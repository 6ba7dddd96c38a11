#include "train/figures/monitoring.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "train/options/figure_kinds.hpp"

namespace abele::train {

std::string monitoredTitle(const RunOptions& options) {
  const std::string_view title = kindOf(options.monitor).title;
  if (options.monitorClass.empty()) return std::string(title);
  return fmt::format("{} of {}", title.substr(title.find(' ') + 1), cited(options.monitorClass));
}

void requireMonitorable(const RunOptions& options, const OutcomeForm& form,
                        const std::string& loss) {
  const Monitor monitor = options.monitor;
  const FigureKind& kind = kindOf(monitor);
  const bool isOfQuantities = kind.isOfQuantities();
  require(monitor == Monitor::Loss || (form.columns > 0 && isOfQuantities == (form.classes == 0)),
          "the loss '{}' has no {} to monitor", loss, kind.title);
  require(monitor != Monitor::Auc || form.classes == 2, "AUC is for two classes, and there are {}",
          form.classes);
  if (options.monitorClass.empty()) return;
  require(kind.field != nullptr, "the {} is not measured for each class; monitor another figure",
          kind.title);
  std::vector<std::string> names(form.partCount());
  for (std::int64_t i = 0; i < form.partCount(); ++i) names[i] = form.nameOf(i);
  require(std::ranges::count(names, options.monitorClass) > 0, "{} is not among the {}: {}",
          cited(options.monitorClass), isOfQuantities ? "quantities" : "classes", cited(names));
}

double monitoredFigure(const RunOptions& options, const Metrics& metrics) {
  const FigureKind& kind = kindOf(options.monitor);
  const std::optional<double> value = options.monitorClass.empty()
                                          ? kind.of(metrics)
                                          : kind.of(metrics.figures, options.monitorClass);
  require(value.has_value(), "the validation data has no {} to monitor, which needs {}",
          monitoredTitle(options),
          options.monitor == Monitor::Auc ? "labels of both classes, and at most 2^24 of them"
                                          : "more labels");
  return *value;
}

}  // namespace abele::train
