#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "train/losses/comparison.hpp"

namespace abele::train {
namespace {

/// PyTorch's.
constexpr std::int64_t defaultIgnoreIndex = -100;
/// One that has rounded to 0 counts as this, whose logarithm and its gradient are finite.
constexpr double leastProbability = 1e-30;

Shape withoutAxis(Shape shape, std::int64_t axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

/// Classes are on axis 1, as in ONNX and PyTorch, or last, as in language models.
std::int64_t findClassAxis(const Comparison& comparison, std::optional<int> chosen) {
  const Shape output = comparison.wholeOutput();
  const std::int64_t rank = std::ssize(output);
  require(rank >= 2, "cross-entropy needs a score for each class, but the output '{}' is {}",
          comparison.outputName, output);
  const auto fits = [&](std::int64_t axis) {
    return comparison.labelsFit(withoutAxis(output, axis));
  };
  // Of two axes that fit, one of size 1 holds no classes.
  std::int64_t axis = fits(rank - 1) && output.back() > 1 ? rank - 1 : 1;
  if (chosen) {
    axis = *chosen < 0 ? *chosen + rank : *chosen;
    require(1 <= axis && axis < rank, "the output '{}' is {}, so the class axis cannot be {}",
            comparison.outputName, output, *chosen);
  } else {
    require(axis == 1 || !fits(1),
            "the output '{}' is {}, and its classes could be on axis 1 or {}; set the class axis",
            comparison.outputName, output, axis);
  }
  if (!fits(axis)) comparison.refuseShape(withoutAxis(output, axis));
  require(output[axis] > 1,
          "cross-entropy needs at least two classes, but the output '{}' is {}; for one score "
          "that says yes or no, use the loss binary-cross-entropy",
          comparison.outputName, output);
  return axis;
}

class CrossEntropy : public Loss {
 public:
  CrossEntropy(Comparison given, const TrainerOptions& options)
      : comparison_(std::move(given)),
        ignored_(options.ignoreIndex.value_or(defaultIgnoreIndex)),
        smoothing_(options.labelSmoothing) {
    const Shape& output = comparison_.output.shape;
    const auto axis = output.begin() + findClassAxis(comparison_, options.classAxis);
    scoreShape_ = {elementCount({output.begin(), axis}), *axis};
    if (const auto after = elementCount({axis + 1, output.end()}); after != 1) {
      scoreShape_.push_back(after);
    }
    labels_ = comparison_.labelsAs(DataType::INT64, withoutAxis(scoreShape_, 1));
    checkLabels();
  }

  Values of(Value output) const override {
    const Value labels = comparison_.labelsFor(output);
    Shape shape = scoreShape_;
    shape.front() = labels.shape().front();
    Value scores = reshape(cast(output, comparison_.lossType()), shape);
    if (comparison_.isProbabilities)
      scores = log(maximum(scores, scalarLike(scores, leastProbability)));
    // This comes first, so that the log probabilities can take the scores' memory.
    const Value predicted = argMax(scores, 1);
    const Value odds = hasOdds() ? slice(scores, 1, 1, 2) - slice(scores, 1, 0, 1) : Value();
    const Values sumAndLogs = crossEntropySum(scores, labels, ignored_);
    Value total = sumAndLogs[0];
    if (smoothing_ > 0) {
      const Value means = squeeze(mean(sumAndLogs[1], {1}), {1});
      const Value isIgnored =
          equal(labels, constant(output.graph(), Array::of({}, std::vector{ignored_})));
      const Value spread = sumAll(where(isIgnored, 0, means));
      total = total * (1 - smoothing_) - spread * smoothing_;
    }
    const Value loss = total * comparison_.sharesFor(output);
    return odds ? Values{loss, predicted, odds} : Values{loss, predicted};
  }

  Arrays gather(const Batch& batch) const override {
    const Array labels = labels_.gather(batch);
    auto* first = labels.data<std::int64_t>();
    std::fill(first + std::ssize(batch.samples) * elementCount(labels_.sampleShape),
              first + labels.size(), ignored_);
    const Array shares = Array::of({batch.microBatches},
                                   std::vector(batch.microBatches, shareOf(batch, terms(batch))));
    return {{labels_.name, labels}, {comparison_.sharesName, shares.as(comparison_.lossType())}};
  }

  Array labels(const Batch& batch) const override { return labels_.gather(batch); }

  std::int64_t terms(const Batch& batch) const override {
    const std::vector<std::int64_t> labels = labelsOf(batch.samples);
    return std::ssize(labels) - std::ranges::count(labels, ignored_);
  }

  std::int64_t classCount() const override { return scoreShape_[1]; }

  std::int64_t columnCount() const override { return 1; }

  void tellOutcomes(const Batch& batch, const std::vector<Array>& results,
                    const OutcomeSink& sink) const override {
    const std::vector<std::int64_t> labels = labelsOf(batch.samples);
    const std::int64_t* predicted = results[1].data<std::int64_t>();
    const std::vector<double> odds =
        hasOdds() ? results[2].toVector<double>() : std::vector<double>();
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (labels[i] == ignored_) continue;
      sink({static_cast<double>(labels[i]), static_cast<double>(predicted[i]),
            odds.empty() ? 0 : odds[i]});
    }
  }

 private:
  bool hasOdds() const { return classCount() == 2 && !comparison_.trains; }

  std::vector<std::int64_t> labelsOf(std::span<const std::int64_t> samples) const {
    return labels_.gather({samples, std::ssize(samples)}).toVector<std::int64_t>();
  }

  void checkLabels() const {
    bool anyCounts = false;
    for (std::int64_t sample = 0; sample < comparison_.samples; ++sample) {
      for (const std::int64_t label : labelsOf({&sample, 1})) {
        if (label == ignored_) continue;
        require(0 <= label && label < classCount(),
                "{} has the label {} for sample {}, but the model has {} classes, from 0 to {}, "
                "and the label to ignore is {}",
                comparison_.place, label, comparison_.numberOf(sample), classCount(),
                classCount() - 1, ignored_);
        anyCounts = true;
      }
    }
    require(anyCounts, "{} has no label but {}, which is ignored", comparison_.place, ignored_);
  }

  Comparison comparison_;
  /// Padding has this label too.
  std::int64_t ignored_;
  double smoothing_;
  /// Of one sample, with classes on axis 1.
  Shape scoreShape_;
  data::Feed labels_;
};

}  // namespace

std::unique_ptr<Loss> crossEntropy(Comparison comparison, const TrainerOptions& options) {
  return std::make_unique<CrossEntropy>(std::move(comparison), options);
}

}  // namespace abele::train
