// Losses with a term for each element of the output, and a label of the same place.

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "core/error.hpp"
#include "graph/ir/functions.hpp"
#include "train/losses/class_weights.hpp"
#include "train/options/table.hpp"

namespace abele::train {
namespace {

class PointwiseLoss : public Loss {
 public:
  using Formula = std::function<Value(Value output, Value labels)>;

  PointwiseLoss(Comparison given, Formula formula)
      : comparison_(std::move(given)),
        formula_(std::move(formula)),
        width_(elementCount(comparison_.output.shape)) {
    if (!comparison_.labelsFit(comparison_.wholeOutput())) {
      comparison_.refuseShape(comparison_.wholeOutput());
    }
    labels_ =
        comparison_.labels.feed(comparison_.labelsName(), comparison_.lossType(), {1, width_});
  }

  Values of(const OutputValues& outputs, const Batch& /*batch*/) const override {
    const Value output = outputs.at(comparison_.outputName);
    const Value labels = comparison_.labelsFor(output);
    const Value values = compared(reshape(cast(output, labels.type()), labels.shape()));
    const Value loss = sumAll(formula_(values, labels) * comparison_.sharesFor(output));
    return classCount() > 0 || !comparison_.trains ? Values{loss, values} : loss;
  }

  /// Each sample has a share of its own, and padding has none.
  Arrays gather(const Batch& batch) const override {
    const Array shares(DataType::DOUBLE, {batch.size, 1});
    std::fill_n(shares.data<double>(), batch.samples.size(), shareOf(batch, divisor(batch)));
    return inputsOf(labels_.gather(batch), shares);
  }

  Array labels(const Batch& batch) const override {
    return comparison_.labels.isInput() ? Array() : labels_.gather(batch);
  }

  std::int64_t terms(const Batch& batch) const override {
    return std::ssize(batch.samples) * width_;
  }

  std::int64_t columnCount() const override {
    const Shape& shape = comparison_.output.shape;
    return shape.size() > 1 ? shape.back() : 1;
  }

  void tellOutcomes(const Batch& batch, const std::vector<Array>& results,
                    const OutcomeSink& sink) const override {
    const std::vector<double> labels = labelsOf(batch);
    const std::vector<double> values = results[1].toVector<double>();
    const std::int64_t columns = columnCount();
    for (std::int64_t i = 0; i < std::ssize(labels); ++i)
      sink({labels[i], values[i], 0, static_cast<std::int32_t>(i % columns)});
  }

 protected:
  /// What the formula takes for the output.
  virtual Value compared(Value output) const { return output; }

  const Comparison& comparison() const { return comparison_; }
  std::int64_t width() const { return width_; }

  std::vector<double> labelsOf(const Batch& batch) const {
    return labels_.gather(unpadded(batch)).toVector<double>();
  }

  Arrays inputsOf(const Array& labels, const Array& shares) const {
    return {{labels_.name, labels.as(labels_.type)},
            {comparison_.sharesName(), shares.as(labels_.type)}};
  }

 private:
  Comparison comparison_;
  Formula formula_;
  std::int64_t width_;
  data::Feed labels_;
};

/// -y ln(p) - (1 - y) ln(1 - p), for p = sigmoid(x), in a form that holds where p rounds to 0 or 1.
Value binaryTerms(Value x, Value y) { return y * softplus(-x) + (1 - y) * softplus(x); }

/// The mean divides by the number of labels, whatever their weights, as with PyTorch's pos_weight.
class BinaryCrossEntropy final : public PointwiseLoss {
 public:
  BinaryCrossEntropy(Comparison given, const TrainerOptions& options)
      : PointwiseLoss(std::move(given), binaryTerms) {
    const std::vector<double> counts = checkedCounts();
    weights_ = classWeightsFor(comparison(), options, columnCount(), 2,
                               [&]() -> const auto& { return counts; });
    require(weights_.empty() || comparison().scope.portion == Portion::Batch ||
                std::inner_product(counts.begin(), counts.end(), weights_.begin(), 0.0) > 0,
            "{} has only classes whose weight is 0", comparison().labels.place());
  }

  /// A term's share has the weights of both classes, and its label is the part of yes in that.
  Arrays gather(const Batch& batch) const override {
    if (weights_.empty()) return PointwiseLoss::gather(batch);
    const std::vector<double> given = labelsOf(batch);
    const Array labels(DataType::DOUBLE, {batch.size, width()});
    const Array shares(DataType::DOUBLE, labels.shape());
    const double share = shareOf(batch, divisor(batch));
    for (std::size_t i = 0; i < given.size(); ++i) {
      const double* pair = &weights_[2 * i % weights_.size()];
      const double no = (1 - given[i]) * pair[0];
      const double yes = given[i] * pair[1];
      labels.data<double>()[i] = yes > 0 ? yes / (no + yes) : 0;
      shares.data<double>()[i] = (no + yes) * share;
    }
    return inputsOf(labels, shares);
  }

  std::int64_t classCount() const override { return 2; }

  /// The scores of a sample that has several axes, as a mask has, all answer one question.
  std::int64_t columnCount() const override {
    const Shape& shape = comparison().output.shape;
    const bool isList = std::find(shape.begin() + 1, shape.end(), width()) != shape.end();
    return isList ? width() : 1;
  }

  void tellOutcomes(const Batch& batch, const std::vector<Array>& results,
                    const OutcomeSink& sink) const override {
    PointwiseLoss::tellOutcomes(batch, results, [&](const Outcome& raw) {
      sink({raw.label > 0.5 ? 1. : 0., raw.predicted > 0 ? 1. : 0., raw.predicted, raw.column});
    });
  }

 private:
  Value compared(Value output) const override {
    if (!comparison().isProbabilities) return output;
    return logOfProbability(output) - logOfProbability(1 - output);
  }

  std::vector<double> checkedCounts() const {
    const Labels& given = comparison().labels;
    std::vector<double> counts(2 * columnCount());
    comparison().forEachBlock([&](const Batch& block) {
      const std::vector<double> labels = labelsOf(block);
      for (std::size_t i = 0; i < labels.size(); ++i) {
        if (labels[i] < 0 || labels[i] > 1) {
          fail(
              "{} has the label {} for sample {}, but binary-cross-entropy needs labels from 0 to "
              "1",
              given.place(), labels[i], given.numberOf(block.samples[i / width()]));
        }
        const std::size_t no = 2 * i % counts.size();
        counts[no] += 1 - labels[i];
        counts[no + 1] += labels[i];
      }
    });
    return counts;
  }

  /// Of no and yes, for each column. Or empty.
  std::vector<double> weights_;
};

Value squaredErrors(Value output, Value labels) {
  const Value error = output - labels;
  return error * error;
}

Value absoluteErrors(Value output, Value labels) { return abs(output - labels); }

}  // namespace

std::unique_ptr<Loss> binaryCrossEntropy(Comparison comparison, const TrainerOptions& options) {
  return std::make_unique<BinaryCrossEntropy>(std::move(comparison), options);
}

std::unique_ptr<Loss> meanSquaredError(Comparison comparison, const TrainerOptions& /*options*/) {
  return std::make_unique<PointwiseLoss>(std::move(comparison), squaredErrors);
}

std::unique_ptr<Loss> meanAbsoluteError(Comparison comparison, const TrainerOptions& /*options*/) {
  return std::make_unique<PointwiseLoss>(std::move(comparison), absoluteErrors);
}

std::unique_ptr<Loss> huber(Comparison comparison, const TrainerOptions& options) {
  const double delta = options.huberDelta.value_or(defaults::huberDelta);
  return std::make_unique<PointwiseLoss>(std::move(comparison), [=](Value output, Value labels) {
    const Value error = output - labels;
    // The slope of the loss. Its own gradient would cancel, but for rounding.
    const Value slope = detach(clip(error, -delta, delta));
    return slope * (error - 0.5 * slope);
  });
}

}  // namespace abele::train
