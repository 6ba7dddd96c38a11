// Losses with a term for each element of the output, and a label of the same place.

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "train/losses/comparison.hpp"

namespace abele::train {
namespace {

class PointwiseLoss : public Loss {
 public:
  using Formula = Value (*)(Value output, Value labels);

  PointwiseLoss(Comparison given, Formula formula)
      : comparison_(std::move(given)),
        formula_(formula),
        width_(elementCount(comparison_.output.shape)) {
    if (!comparison_.labelsFit(comparison_.wholeOutput())) {
      comparison_.refuseShape(comparison_.wholeOutput());
    }
    labels_ = comparison_.labelsAs(comparison_.lossType(), {1, width_});
  }

  Values of(Value output) const override {
    const Value labels = comparison_.labelsFor(output);
    const Value values = reshape(cast(output, labels.type()), labels.shape());
    const Value loss = sumAll(formula_(values, labels) * comparison_.sharesFor(output));
    return classCount() > 0 || !comparison_.trains ? Values{loss, values} : loss;
  }

  /// Each sample has a share of its own, and padding has none.
  Arrays gather(const Batch& batch) const override {
    const Array shares(DataType::DOUBLE, {batch.size, 1});
    std::fill_n(shares.data<double>(), batch.samples.size(), shareOf(batch, terms(batch)));
    return {{labels_.name, labels_.gather(batch)},
            {comparison_.sharesName, shares.as(labels_.type)}};
  }

  Array labels(const Batch& batch) const override { return labels_.gather(batch); }

  std::int64_t terms(const Batch& batch) const override {
    return std::ssize(batch.samples) * width_;
  }

  std::int64_t columnCount() const override {
    const Shape& shape = comparison_.output.shape;
    return shape.size() > 1 ? shape.back() : 1;
  }

  void tellOutcomes(const Batch& batch, const std::vector<Array>& results,
                    const OutcomeSink& sink) const override {
    const std::vector<double> labels = labelsOf(batch.samples);
    const std::vector<double> values = results[1].toVector<double>();
    const std::int64_t columns = columnCount();
    for (std::int64_t i = 0; i < std::ssize(labels); ++i)
      sink({labels[i], values[i], 0, static_cast<std::int32_t>(i % columns)});
  }

 protected:
  const Comparison& comparison() const { return comparison_; }

  std::vector<double> labelsOf(std::span<const std::int64_t> samples) const {
    return labels_.gather({samples, std::ssize(samples)}).toVector<double>();
  }

 private:
  Comparison comparison_;
  Formula formula_;
  std::int64_t width_;
  data::Feed labels_;
};

/// -y ln(p) - (1 - y) ln(1 - p), for p = sigmoid(x), in a form that holds where p rounds to 0 or 1.
Value binaryTerms(Value x, Value y) { return y * softplus(-x) + (1 - y) * softplus(x); }

class BinaryCrossEntropy : public PointwiseLoss {
 public:
  explicit BinaryCrossEntropy(Comparison given) : PointwiseLoss(std::move(given), binaryTerms) {
    for (std::int64_t sample = 0; sample < comparison().samples; ++sample) {
      for (const double label : labelsOf({&sample, 1})) {
        require(0 <= label && label <= 1,
                "{} has the label {} for sample {}, but binary-cross-entropy needs labels from 0 "
                "to 1",
                comparison().place, label, comparison().numberOf(sample));
      }
    }
  }

  std::int64_t classCount() const override { return 2; }

  /// The scores of a sample that has several axes, as a mask has, all answer one question.
  std::int64_t columnCount() const override {
    const Shape& shape = comparison().output.shape;
    const std::int64_t width = elementCount(shape);
    return std::find(shape.begin() + 1, shape.end(), width) != shape.end() ? width : 1;
  }

  void tellOutcomes(const Batch& batch, const std::vector<Array>& results,
                    const OutcomeSink& sink) const override {
    PointwiseLoss::tellOutcomes(batch, results, [&](const Outcome& raw) {
      sink({raw.label > 0.5 ? 1. : 0., raw.predicted > 0 ? 1. : 0., raw.predicted, raw.column});
    });
  }
};

Value squaredErrors(Value output, Value labels) {
  const Value error = output - labels;
  return error * error;
}

Value absoluteErrors(Value output, Value labels) { return abs(output - labels); }

}  // namespace

std::unique_ptr<Loss> binaryCrossEntropy(Comparison comparison, const TrainerOptions& /*options*/) {
  return std::make_unique<BinaryCrossEntropy>(std::move(comparison));
}

std::unique_ptr<Loss> meanSquaredError(Comparison comparison, const TrainerOptions& /*options*/) {
  return std::make_unique<PointwiseLoss>(std::move(comparison), squaredErrors);
}

std::unique_ptr<Loss> meanAbsoluteError(Comparison comparison, const TrainerOptions& /*options*/) {
  return std::make_unique<PointwiseLoss>(std::move(comparison), absoluteErrors);
}

}  // namespace abele::train
