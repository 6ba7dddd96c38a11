// PyTorch's cross_entropy, for labels that are classes and for those that are probabilities.

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "graph/ir/functions.hpp"
#include "train/losses/class_labels.hpp"
#include "train/losses/class_weights.hpp"
#include "train/losses/loss_options.hpp"

namespace abele::train {
namespace {

/// PyTorch's.
constexpr std::int64_t defaultIgnoreIndex = -100;

class CrossEntropy : public Loss {
 public:
  CrossEntropy(Comparison comparison, ClassLabels labels, const TrainerOptions& options)
      : comparison_(std::move(comparison)),
        labels_(std::move(labels)),
        ignored_(options.ignoreIndex.value_or(defaultIgnoreIndex)),
        smoothing_(options.labelSmoothing) {}

  Values of(const OutputValues& outputs, const Batch& /*batch*/) const override {
    const Value output = outputs.at(comparison_.outputName);
    const Value labels = comparison_.labelsFor(output);
    Shape shape = labels_.scoreShape;
    shape.front() = labels.shape().front();
    Value scores = reshape(cast(output, comparison_.lossType()), shape);
    if (comparison_.isProbabilities) scores = logOfProbability(scores);
    // These come first, so that the log probabilities can take the scores' memory.
    const Value predicted = argMax(scores, 1);
    const Value odds = hasOdds() ? slice(scores, 1, 1, 2) - slice(scores, 1, 0, 1) : Value();
    const Value loss = sumOfTerms(scores, labels) * reshape(comparison_.sharesFor(output), {1});
    return odds ? Values{loss, predicted, odds} : Values{loss, predicted};
  }

  std::int64_t terms(const Batch& batch) const override {
    const std::vector<std::int64_t> classes = classesOf(batch);
    return std::ssize(classes) - std::ranges::count(classes, ignored_);
  }

  std::int64_t classCount() const override { return labels_.classCount(); }
  std::int64_t columnCount() const override { return 1; }

  void tellOutcomes(const Batch& batch, const std::vector<Array>& results,
                    const OutcomeSink& sink) const override {
    const std::vector<std::int64_t> classes = classesOf(batch);
    const std::int64_t* predicted = results[1].data<std::int64_t>();
    const std::vector<double> odds =
        hasOdds() ? results[2].toVector<double>() : std::vector<double>();
    for (std::size_t i = 0; i < classes.size(); ++i) {
      if (classes[i] == ignored_) continue;
      sink({static_cast<double>(classes[i]), static_cast<double>(predicted[i]),
            odds.empty() ? 0 : odds[i]});
    }
  }

 protected:
  /// The scores have their classes on axis 1.
  virtual Value sumOfTerms(Value scores, Value labels) const = 0;

  std::vector<LossPart> parts(const Batch& batch, const std::vector<Array>& /*results*/,
                              double loss) const override {
    if (weights_.empty()) return {};
    return {{loss, 1, divisor(batch)}};
  }

  std::vector<std::int64_t> classesOf(const Batch& batch) const {
    return labels_.classes.gather(unpadded(batch)).toVector<std::int64_t>();
  }

  /// The same numbers, in a row for each micro-batch.
  Array repeated(const std::vector<double>& numbers, const Batch& batch) const {
    std::vector<double> all;
    for (std::int64_t i = 0; i < batch.microBatches; ++i)
      all.insert(all.end(), numbers.begin(), numbers.end());
    return Array::of({batch.microBatches, std::ssize(numbers)}, all).as(comparison_.lossType());
  }

  Arrays withShares(const Array& labels, const Batch& batch) const {
    return {{comparison_.labelsName(), labels},
            {comparison_.sharesName(), repeated({shareOf(batch, divisor(batch))}, batch)}};
  }

  double weightOf(std::int64_t each) const { return weights_.empty() ? 1 : weights_[each]; }

  Comparison comparison_;
  ClassLabels labels_;
  std::int64_t ignored_;
  double smoothing_;
  /// By class, or empty.
  std::vector<double> weights_;

 private:
  bool hasOdds() const { return classCount() == 2 && !comparison_.trains; }
};

/// The mean divides by the weights of the labels.
class HardCrossEntropy final : public CrossEntropy {
 public:
  HardCrossEntropy(Comparison comparison, ClassLabels labels, const TrainerOptions& options)
      : CrossEntropy(std::move(comparison), std::move(labels), options) {
    const std::vector<double> counts = checkedCounts();
    weights_ = classWeightsFor(comparison_, options, 1, classCount(),
                               [&]() -> const auto& { return counts; });
    if (comparison_.scope.portion == Portion::Batch) return;
    const std::string& place = comparison_.labels.place();
    require(std::ranges::max(counts) > 0, "{} has no label but {}, which is ignored", place,
            ignored_);
    double total = 0;
    for (std::int64_t each = 0; each < classCount(); ++each) total += counts[each] * weightOf(each);
    require(total > 0, "{} has only classes whose weight is 0", place);
  }

  /// Padding has the ignored label.
  Arrays gather(const Batch& batch) const override {
    const Array labels = labels_.classes.gather(batch);
    auto* first = labels.data<std::int64_t>();
    std::fill(first + std::ssize(batch.samples) * elementCount(labels_.classes.sampleShape),
              first + labels.size(), ignored_);
    Arrays inputs = withShares(labels, batch);
    if (!weights_.empty()) inputs[weightsName()] = repeated(weights_, batch);
    return inputs;
  }

  Array labels(const Batch& batch) const override { return labels_.classes.gather(batch); }

  double divisor(const Batch& batch) const override {
    double total = 0;
    for (const std::int64_t label : classesOf(batch))
      total += label == ignored_ ? 0 : weightOf(label);
    return total;
  }

 private:
  std::string weightsName() const { return comparison_.names("class-weights"); }

  Value sumOfTerms(Value scores, Value labels) const override {
    const auto unlessIgnored = [&](Value value) {
      return where(equal(labels, constant(labels.graph(), Array::of({}, std::vector{ignored_}))), 0,
                   value);
    };
    const Values sumAndLogs = crossEntropySum(scores, labels, ignored_);
    Value total = sumAndLogs[0];
    Value logs = sumAndLogs[1];
    if (!weights_.empty()) {
      const Value weights = listAlong(labels.graph().getTensor(weightsName()), 1, scores.rank());
      const Value classes = unsqueeze(unlessIgnored(labels), 1);
      const Value terms = takeClass(logs, classes, 1) * takeClass(weights, classes, 1);
      total = -sumAll(unlessIgnored(squeeze(terms, {1})));
      logs = logs * weights;
    }
    if (smoothing_ == 0) return total;
    const Value spread = sumAll(unlessIgnored(squeeze(mean(logs, {1}), {1})));
    return total * (1 - smoothing_) - spread * smoothing_;
  }

  std::vector<double> checkedCounts() const {
    const Labels& given = comparison_.labels;
    std::vector<double> counts(classCount());
    const std::int64_t width = elementCount(labels_.classes.sampleShape);
    comparison_.forEachBlock([&](const Batch& block) {
      const std::vector<std::int64_t> classes = classesOf(block);
      for (std::size_t i = 0; i < classes.size(); ++i) {
        if (classes[i] == ignored_) continue;
        if (classes[i] < 0 || classes[i] >= classCount()) {
          fail(
              "{} has the label {} for sample {}, but the model has {} classes, from 0 to {}, and "
              "the label to ignore is {}",
              given.place(), classes[i], given.numberOf(block.samples[i / width]), classCount(),
              classCount() - 1, ignored_);
        }
        ++counts[classes[i]];
      }
    });
    return counts;
  }
};

/// The mean divides by the number of labels, whatever their weights.
class SoftCrossEntropy final : public CrossEntropy {
 public:
  SoftCrossEntropy(Comparison comparison, ClassLabels labels, const TrainerOptions& options)
      : CrossEntropy(std::move(comparison), std::move(labels), options),
        probabilities_(labels_.probabilities.value()),
        stride_(labels_.scoreShape.size() > 2 ? labels_.scoreShape[2] : 1) {
    require(ignored_ < 0 || ignored_ >= classCount(),
            "{} has soft labels, of which the class {} cannot be ignored; give it the weight 0",
            comparison_.labels.place(), ignored_);
    weights_ = classWeightsFor(comparison_, options, 1, classCount(), [&] { return counts(); });
  }

  /// The step gets the factor of each log probability. That of padding is 0.
  Arrays gather(const Batch& batch) const override {
    std::vector<double> factors = probabilities_.gather(unpadded(batch)).toVector<double>();
    const double spread = smoothing_ / static_cast<double>(classCount());
    for (std::int64_t i = 0; i < std::ssize(factors); ++i)
      factors[i] = (factors[i] * (1 - smoothing_) + spread) * weightOf(classAt(i));
    const Shape shape = probabilities_.shapeFor(batch.size);
    factors.resize(elementCount(shape));
    return withShares(Array::of(shape, factors).as(probabilities_.type), batch);
  }

  Array labels(const Batch& batch) const override { return probabilities_.gather(batch); }

 private:
  std::int64_t classAt(std::int64_t place) const { return place / stride_ % classCount(); }

  /// A class that is ruled out may have a score of minus infinity.
  Value sumOfTerms(Value scores, Value factors) const override {
    return -sumAll(where(equal(factors, 0), 0, logSoftmax(scores, 1)) * factors);
  }

  std::vector<double> counts() const {
    std::vector<double> sums(classCount());
    comparison_.forEachBlock([&](const Batch& block) {
      const std::vector<double> rows = probabilities_.gather(block).toVector<double>();
      for (std::int64_t i = 0; i < std::ssize(rows); ++i) sums[classAt(i)] += rows[i];
    });
    return sums;
  }

  data::Feed probabilities_;
  /// From one class of a label to the next.
  std::int64_t stride_;
};

}  // namespace

std::unique_ptr<Loss> crossEntropy(Comparison comparison, const TrainerOptions& options) {
  // With weights the two means differ, and the next batch may be soft, as under mixup.
  const bool keepsRows = comparison.trains && comparison.scope.portion == Portion::Batch &&
                         isFloat(comparison.labels.type()) && weighsClasses(options) &&
                         options.ignoreIndex.value_or(defaultIgnoreIndex) < 0;
  ClassLabels labels(comparison, options.classAxis, keepsRows);
  if (labels.probabilities)
    return std::make_unique<SoftCrossEntropy>(std::move(comparison), std::move(labels), options);
  return std::make_unique<HardCrossEntropy>(std::move(comparison), std::move(labels), options);
}

}  // namespace abele::train
