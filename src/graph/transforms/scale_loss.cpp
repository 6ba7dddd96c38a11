// Automatic loss scaling. The optimizer's loss scale is multiplied by a factor, which halves when
// too many gradients come near FLOAT16's limit, and doubles when not.

#include <algorithm>
#include <utility>

#include "graph/ir/node.hpp"
#include "graph/ir/replicas.hpp"
#include "graph/optimizers/weight_update.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

constexpr double largestHalf = 65504;

/// The scales that the loss's own gradient can hold. A float's leave room to square a gradient.
std::pair<double, double> usefulScales(DataType lossType) {
  if (lossType == DataType::FLOAT16) return {0x1p-14, largestHalf};
  return {0x1p-60, 0x1p60};
}

/// Gives the present readers of the scalar `change(scalar)` instead.
Value adjust(Value scalar, const auto& change) {
  const std::vector<Op*> readers = scalar->getConsumers();
  const Value changed = change(scalar);
  for (Op* reader : readers) redirect(*reader, scalar, changed);
  return changed;
}

class LossScaling {
 public:
  explicit LossScaling(Graph& graph)
      : graph_(graph),
        options_(graph.getIr().getSessionOptions()),
        rule_(options_.automaticLossScalingSettings),
        lossType_(graph.getTensor(graph.getIr().getFinalLossId())->info.dataType()),
        scale_(graph.getTensors().find(lossScaleId(lossType_))),
        finite_(graph.getTensors().find(popart::reservedFiniteGradientsId())) {}

  void run() {
    const Values tracked = takeTrackedGradients(graph_, scale_);
    require(!tracked.empty(),
            "automatic loss scaling has nothing to track: no gradient that its "
            "gradientTensorTrackingMethod selects is FLOAT16");
    const Value factor =
        savedOrNew(graph_, popart::reservedLossScaleUpdateFactorId(), Array::of<float>({}, {1}));

    // All that touches the factor runs where the backward pass starts.
    Op::Settings settings = std::ranges::min(scale_->getConsumers(), {}, [](const Op* op) {
                              return op->settings.position;
                            })->settings;
    settings.name.clear();
    settings.origin = "automatic loss scaling";
    {
      const SettingsScope scope(settings);
      named(adjust(scale_, [&](Value scale) { return scale * factor; }),
            popart::reservedFinalLossScaleId());
    }
    settings.phase = popart::Phase::Update;
    if (options_.enableGradientAccumulation) {
      settings.executionContext = popart::ExecutionContext::AccumulateOuterFragment;
    }
    const SettingsScope scope(settings);
    for (const Value inverse : inverseLossScales(graph_)) {
      adjust(inverse, [&](Value value) { return value / factor; });
    }
    assign(factor, nextFactor(factor, change(totalCounts(tracked))));
  }

 private:
  /// How many elements were below the edge, and how many not, over a batch. Doubles count exactly.
  Value countsOf(Value gradient) const {
    Op::Settings settings = gradient.settings();
    settings.name.clear();
    settings.origin = "the histogram of " + settings.origin;
    const SettingsScope scope(settings);
    const std::vector levels{largestHalf * rule_.binEdgeLocation};
    const Value counts = cast(histogramOfMagnitudes(gradient, levels), DataType::DOUBLE);
    if (!options_.enableGradientAccumulation) return counts;
    settings.phase = popart::Phase::Update;
    return accumulate(stateOf(counts, popart::reservedAccumPrefix(), DataType::DOUBLE), counts,
                      settings);
  }

  Value totalCounts(const Values& gradients) const {
    Value total;
    for (const Value gradient : gradients) total = plus(total, countsOf(gradient));
    return sumOverReplicas(total);
  }

  /// What the factor is to be multiplied by.
  Value change(Value counts) const {
    const auto bin = [&](std::int64_t i) { return reshape(slice(counts, 0, i, i + 1), {}); };
    const double threshold = rule_.thresholdUpperCountProportion;
    const Value tooLarge = less(bin(0) * threshold, bin(1) * (1 - threshold));
    Value change = where(tooLarge, 0.5, scalar(graph_, DataType::FLOAT, 2));
    if (rule_.updatePeriod > 1) change = where(endsPeriod(), change, 1);
    return finite_ ? where(finite_, change, 0.5) : change;
  }

  /// Counts this update. A skipped one starts the period again.
  Value endsPeriod() const {
    const Value counter =
        savedOrNew(graph_, popart::reservedLossScaleUpdateCounterId(), Array(DataType::FLOAT, {}));
    const Value count = counter + 1;
    const Value ends = less(rule_.updatePeriod - 1, count);
    const Value next = where(ends, 0, count);
    assign(counter, finite_ ? where(finite_, next, 0) : next);
    return ends;
  }

  Value nextFactor(Value factor, Value change) const {
    const auto [least, most] = usefulScales(lossType_);
    const Value next = factor * change;
    const Value scale = scale_ * next;
    return where(where(less(1, change), less(most, scale), less(scale, least)), factor, next);
  }

  Graph& graph_;
  const popart::SessionOptions& options_;
  const popart::AutomaticLossScalingSettings& rule_;
  DataType lossType_;
  Value scale_;
  /// None if no weight is trained.
  Value finite_;
};

}  // namespace

void scaleLoss(Graph& graph) { LossScaling(graph).run(); }

}  // namespace abele
