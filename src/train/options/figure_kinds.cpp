#include "train/options/figure_kinds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace abele::train {
namespace {

constexpr std::array<FigureKind, 9> allKinds = {{
    {Monitor::Loss, "loss", "loss", FigureKind::Error},
    {Monitor::Accuracy, "accuracy", "accuracy", FigureKind::Share},
    {Monitor::Precision, "macro_precision", "macro precision", FigureKind::Share,
     &Figures::macroPrecision},
    {Monitor::Recall, "macro_recall", "macro recall", FigureKind::Share, &Figures::macroRecall},
    {Monitor::F1, "macro_f1", "macro F1", FigureKind::Share, &Figures::macroF1},
    {Monitor::Auc, "auc", "AUC", FigureKind::Score, &Figures::auc},
    {Monitor::Mae, "mae", "MAE", FigureKind::Error, &Figures::mae},
    {Monitor::Rmse, "rmse", "RMSE", FigureKind::Error, &Figures::rmse},
    {Monitor::R2, "r2", "R²", FigureKind::Score, &Figures::r2},
}};

}  // namespace

std::span<const FigureKind> figureKinds() { return allKinds; }
std::span<const FigureKind> furtherFigureKinds() { return figureKinds().subspan(2); }

const FigureKind& kindOf(Monitor monitor) {
  return *std::ranges::find(allKinds, monitor, &FigureKind::monitor);
}

std::optional<double> FigureKind::of(const Metrics& metrics) const {
  if (field != nullptr) return metrics.figures.*field;
  return monitor == Monitor::Loss ? metrics.loss : metrics.accuracy;
}

std::optional<double> FigureKind::of(const Figures& figures, const std::string& name) const {
  const auto found = std::ranges::find(figures.classes, name, &ClassFigures::name);
  const ClassFigures ofClass = found != figures.classes.end() ? *found : ClassFigures();
  const auto quantity = std::ranges::find(figures.quantities, name, &QuantityFigures::name);
  if (isOfQuantities() && quantity == figures.quantities.end()) return std::nullopt;
  switch (monitor) {
    case Monitor::Precision: return ofClass.precision;
    case Monitor::Recall: return ofClass.recall;
    case Monitor::F1: return ofClass.f1;
    case Monitor::Auc: return ofClass.auc;
    case Monitor::Mae: return quantity->mae;
    case Monitor::Rmse: return quantity->rmse;
    case Monitor::R2: return quantity->r2;
    default: return std::nullopt;
  }
}

std::string FigureKind::show(double value) const {
  if (scale == Share) return fmt::format("{:.2f}%", 100 * value);
  const double size = std::abs(value);
  if (size != 0 && (size < 1e-3 || size >= 1e9)) return fmt::format("{:.3e}", value);
  return fmt::format("{:.{}f}", value, size < 100 ? 4 : size < 1e4 ? 2 : 0);
}

std::vector<std::string> FigureKind::spellings() const {
  constexpr std::string_view prefix = "macro_";
  if (!key.starts_with(prefix)) return {std::string(key)};
  const std::string bare(key.substr(prefix.size()));
  return {"macro-" + bare, std::string(key), bare};
}

}  // namespace abele::train
