#include "train/report/figure_cards.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace abele::train {
namespace {

constexpr std::int32_t mostPlots = 4;
constexpr std::size_t mostPlotted = 1000;
constexpr std::size_t mostFigureRows = 200;

std::string cellOf(std::optional<double> value, std::string (*show)(double)) {
  return "<td>" + (value ? show(*value) : "");
}

std::string rowOf(const ClassFigures& each, bool hasAuc) {
  return fmt::format(
      "<tr><td class=\"name\" title=\"{0}\">{0}<td>{1}<td>{2}<td>{3}{4}<td>{5}</tr>\n",
      escaped(each.name), percentage(each.precision), percentage(each.recall), percentage(each.f1),
      hasAuc ? cellOf(each.auc, figure) : "", each.samples);
}

std::string rowOf(const QuantityFigures& each) {
  return fmt::format("<tr><td class=\"name\" title=\"{0}\">{0}<td>{1}<td>{2}{3}</tr>\n",
                     escaped(each.name), figure(each.mae), figure(each.rmse),
                     cellOf(each.r2, figure));
}

std::string classRows(const Figures& figures) {
  std::vector<ClassFigures> shown = figures.classes;
  const bool hasAuc =
      std::ranges::any_of(shown, [](const auto& each) { return each.auc.has_value(); });
  ClassFigures mean{"mean",     *figures.macroPrecision, *figures.macroRecall, *figures.macroF1, 0,
                    figures.auc};
  for (const ClassFigures& each : shown) mean.samples += each.samples;
  if (shown.size() > mostFigureRows) {
    std::ranges::stable_sort(shown, std::greater(), &ClassFigures::samples);
    shown.resize(mostFigureRows);
  }
  std::string html =
      fmt::format("Class<th>Precision<th>Recall<th>F1{}<th>Labels</tr>\n", hasAuc ? "<th>AUC" : "");
  for (const ClassFigures& each : shown) html += rowOf(each, hasAuc);
  return html + rowOf(mean, hasAuc);
}

std::string quantityRows(const Figures& figures) {
  const std::vector<QuantityFigures>& all = figures.quantities;
  std::string html = "Quantity<th>MAE<th>RMSE<th>R²</tr>\n";
  for (std::size_t i = 0; i < std::min(all.size(), mostFigureRows); ++i) html += rowOf(all[i]);
  return all.size() == 1 ? html : html + rowOf({"mean", *figures.mae, *figures.rmse, figures.r2});
}

}  // namespace

void Scatter::add(const Outcome& outcome) {
  if (outcome.column >= mostPlots) return;
  if (outcome.column >= std::ssize(columns_)) columns_.resize(outcome.column + 1);
  auto& [points, seen, stride] = columns_[outcome.column];
  if (seen++ % stride != 0) return;
  if (points.size() == mostPlotted) {
    for (std::size_t i = 0; i < mostPlotted / 2; ++i) points[i] = points[2 * i];
    points.resize(mostPlotted / 2);
    stride *= 2;
  }
  points.push_back({outcome.label, outcome.predicted});
}

std::string Scatter::cards(const Figures& figures, const std::string& data) const {
  std::string html;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const auto& [points, seen, stride] = columns_[i];
    const auto [least, most] = std::ranges::minmax(points, {}, &Series::Point::x);
    const Series predicted{"predicted", Series::Scattered, false, points};
    const Series exact{"no error", Series::Line, true, {{least.x, least.x}, {most.x, most.x}}};
    html += card("Predicted against true",
                 fmt::format("Quantity {}, on {}{}.", escaped(figures.quantities[i].name),
                             stride > 1 ? fmt::format("one in {} of ", stride) : "", escaped(data)),
                 chart({predicted, exact}, {Axis::Linear, figure, "true"}, {}));
  }
  return html;
}

std::string figuresCard(const Figures& figures, const std::string& data) {
  const std::size_t count = figures.classes.size() + figures.quantities.size();
  if (count == 0) return "";
  const std::string cut =
      count > mostFigureRows ? fmt::format(" {} of {} rows are shown.", mostFigureRows, count) : "";
  return card(
      "Figures", fmt::format("Of the saved weights, on {}.{}", escaped(data), cut),
      fmt::format(
          R"(<div class="scroll"><table class="list"><tr><th class="name">{}</table></div>)",
          figures.classes.empty() ? quantityRows(figures) : classRows(figures)));
}

}  // namespace abele::train
