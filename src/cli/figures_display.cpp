#include "cli/figures_display.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "core/wording.hpp"
#include "train/options/figure_kinds.hpp"

namespace abele::cli {
namespace {

using Json = nlohmann::ordered_json;
using Row = std::vector<std::string>;

constexpr std::size_t mostClassRows = 1000;
constexpr std::size_t mostQuantityRows = 32;

std::string shown(Monitor figure, std::optional<double> value) {
  return value ? train::kindOf(figure).show(*value) : "-";
}

/// The names come last, where their widths do not matter.
std::string tableOf(const std::vector<Row>& rows) {
  std::string text = "\n";
  for (const Row& row : rows)
    text += fmt::format("{:>10}  {}\n", fmt::join(row.begin(), row.end() - 1, " "),
                        printable(row.back()));
  return text;
}

std::string classTable(const std::vector<ClassFigures>& classes) {
  const auto differs = [&](const ClassFigures& each) { return each.auc != classes.front().auc; };
  const bool showsAuc = std::ranges::any_of(classes, differs);
  std::vector<Row> rows = {{"precision", "recall", "F1", "labels", "class"}};
  if (showsAuc) rows.front().insert(rows.front().begin() + 3, "AUC");
  for (const ClassFigures& each : classes) {
    Row& row = rows.emplace_back(
        Row{shown(Monitor::Precision, each.precision), shown(Monitor::Recall, each.recall),
            shown(Monitor::F1, each.f1), fmt::to_string(each.samples), each.name});
    if (showsAuc) row.insert(row.begin() + 3, shown(Monitor::Auc, each.auc));
  }
  return tableOf(rows);
}

std::string quantityTable(const std::vector<QuantityFigures>& quantities) {
  std::vector<Row> rows = {{"MAE", "RMSE", "R²", "quantity"}};
  for (const QuantityFigures& each : quantities) {
    rows.push_back({shown(Monitor::Mae, each.mae), shown(Monitor::Rmse, each.rmse),
                    shown(Monitor::R2, each.r2), each.name});
  }
  return tableOf(rows);
}

Json orNull(std::optional<double> value) { return value ? Json(*value) : Json(); }

}  // namespace

std::string describeFigures(const Figures& figures) {
  Row means;
  for (const train::FigureKind& kind : train::furtherFigureKinds()) {
    if (const std::optional<double> value = figures.*kind.field)
      means.push_back(fmt::format("{} {}", kind.title, kind.show(*value)));
  }
  if (means.empty()) return "";
  const std::string line = fmt::format("{}\n", fmt::join(means, "  "));
  const bool hasClasses = !figures.classes.empty();
  const std::size_t count = hasClasses ? figures.classes.size() : figures.quantities.size();
  if (count > (hasClasses ? mostClassRows : mostQuantityRows))
    return fmt::format("{}--json gives the figures of all {} {}\n", line, count,
                       hasClasses ? "classes" : "quantities");
  if (hasClasses) return line + classTable(figures.classes);
  return count > 1 ? line + quantityTable(figures.quantities) : line;
}

std::string toJson(const Metrics& metrics) {
  Json json = {{"samples", metrics.samples}};
  for (const train::FigureKind& kind : train::figureKinds())
    json[std::string(kind.key)] = orNull(kind.of(metrics));
  for (const LossPart& part : metrics.parts) json["losses"].push_back(part.loss);
  json["classes"] = Json::array();
  json["quantities"] = Json::array();
  for (const ClassFigures& each : metrics.figures.classes) {
    json["classes"].push_back({{"name", each.name},
                               {"precision", each.precision},
                               {"recall", each.recall},
                               {"f1", each.f1},
                               {"auc", orNull(each.auc)},
                               {"samples", each.samples}});
  }
  for (const QuantityFigures& each : metrics.figures.quantities) {
    json["quantities"].push_back(
        {{"name", each.name}, {"mae", each.mae}, {"rmse", each.rmse}, {"r2", orNull(each.r2)}});
  }
  // As ASCII, so that no name can steer a terminal.
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace abele::cli
