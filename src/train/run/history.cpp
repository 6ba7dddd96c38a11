#include "train/run/history.hpp"

#include <limits>

#include "train/options/figure_kinds.hpp"
#include "train/passes/loss_pass.hpp"

namespace abele::train {
namespace {

void extend(CurvePoint& point, CurvePoint next) {
  add(point.metrics, next.metrics);
  next.metrics = point.metrics;
  point = next;
}

}  // namespace

void History::addStep(const Metrics& metrics, double learningRate,
                      std::optional<double> lossScale) {
  const CurvePoint point{++steps, metrics, learningRate, lossScale};
  if (!curve.empty() && curve.back().step % curve.front().step != 0) {
    extend(curve.back(), point);
    return;
  }
  if (curve.size() == mostPoints) {
    for (std::size_t i = 0; i < mostPoints / 2; ++i) {
      curve[i] = curve[2 * i];
      extend(curve[i], curve[2 * i + 1]);
    }
    curve.resize(mostPoints / 2);
  }
  curve.push_back(point);
}

void History::addValidation(Progress& report, double value, Monitor monitor) {
  const double sign = kindOf(monitor).scale == FigureKind::Error ? 1 : -1;
  report.best = sign * value < (best() != nullptr ? sign * best()->value
                                                  : std::numeric_limits<double>::infinity());
  Figures& kept = validations.emplace_back(Validation{report, value}).report.validation->figures;
  kept.classes = std::vector<ClassFigures>();
  kept.quantities = std::vector<QuantityFigures>();
  if (report.best) untilBest = std::ssize(validations);
}

}  // namespace abele::train
