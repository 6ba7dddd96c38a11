#include "train/run/history.hpp"

#include <algorithm>
#include <limits>

#include "train/passes/loss_pass.hpp"

namespace abele::train {
namespace {

void extend(CurvePoint& point, CurvePoint next) {
  add(point.metrics, next.metrics);
  next.metrics = point.metrics;
  point = next;
}

/// Lower is better.
double scoreOf(const Metrics& metrics, Monitor monitor) {
  return monitor == Monitor::Loss ? metrics.loss : -metrics.accuracy.value_or(0);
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

void History::addEpoch(Progress progress, Monitor monitor) {
  const int best = bestEpoch();
  const double toBeat = best == 0 ? std::numeric_limits<double>::infinity()
                                  : scoreOf(*epochs[best - 1].validation, monitor);
  progress.best = progress.validation && scoreOf(*progress.validation, monitor) < toBeat;
  epochs.push_back(progress);
}

int History::bestEpoch() const {
  if (epochs.empty() || !epochs.back().validation) return 0;
  const auto best = std::find_if(epochs.rbegin(), epochs.rend(),
                                 [](const Progress& epoch) { return epoch.best; });
  return static_cast<int>(epochs.rend() - best);
}

}  // namespace abele::train
