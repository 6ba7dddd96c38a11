#include "train/losses/position_loss.hpp"

#include <algorithm>
#include <utility>

#include "core/shape.hpp"

namespace abele::train {
namespace {

/// A batch's positions as a batch of their own, which has those that count first.
class PositionBatch {
 public:
  PositionBatch(const Batch& batch, const Positions& positions)
      : rows_(positions.spans.rowsOf(batch.samples)),
        batch_{rows_, batch.size * batch.lengths[positions.index], batch.microBatches, batch.draw} {
    const std::int64_t length = batch.lengths[positions.index];
    std::vector<std::int64_t> padding;
    for (std::int64_t i = 0; i < batch.size; ++i) {
      const std::int64_t own =
          i < std::ssize(batch.samples) ? positions.spans.lengthOf(batch.samples[i]) : 0;
      for (std::int64_t at = 0; at < length; ++at)
        (at < own ? places_ : padding).push_back(i * length + at);
    }
    places_.insert(places_.end(), padding.begin(), padding.end());
  }
  PositionBatch(const PositionBatch&) = delete;
  PositionBatch& operator=(const PositionBatch&) = delete;
  ~PositionBatch() = default;

  const Batch& batch() const { return batch_; }

  /// With each position where the model has it. Any other array has one row for each micro-batch,
  /// and stays as it is.
  Array inModelsOrder(const Array& array) const {
    return array.shape().front() % batch_.size == 0 ? picked(array, inversePermutation(places_))
                                                    : array;
  }

  /// The reverse, for those of a step's results that have something for each position.
  std::vector<Array> inOwnOrder(std::vector<Array> results) const {
    for (Array& each : results) {
      if (each.size() % batch_.size == 0) each = picked(each, places_);
    }
    return results;
  }

 private:
  Array picked(const Array& array, const Axes& rows) const {
    const data::Source table(array.reshaped({batch_.size, array.size() / batch_.size}));
    return table.read(rows).reshaped(array.shape());
  }

  std::vector<std::int64_t> rows_;
  Batch batch_;
  /// Where each lies in the padded batch.
  std::vector<std::int64_t> places_;
};

class PositionLoss final : public Loss {
 public:
  PositionLoss(std::unique_ptr<Loss> loss, Positions positions)
      : loss_(std::move(loss)), positions_(std::move(positions)) {}

  Values of(const OutputValues& outputs, const Batch& batch) const override {
    OutputValues byPosition = outputs;
    for (const auto& [name, axis] : positions_.axes) {
      const Value output = outputs.at(name);
      Shape shape = output.shape();
      shape.front() /= batch.microSize();
      Value moved = output;
      if (elementCount(pick(shape, axisRange(0, axis))) > 1) {
        moved = transpose(reshape(output, concatenated({batch.microSize()}, shape)),
                          movingAxis(output.rank() + 1, axis + 1, 1));
      }
      const std::int64_t length = std::exchange(shape[axis], 1);
      byPosition[name] = reshape(moved, data::batchShape(shape, batch.microSize() * length));
    }
    return loss_->of(byPosition, PositionBatch(batch, positions_).batch());
  }

  std::string key(const Batch& batch) const override {
    return loss_->key(PositionBatch(batch, positions_).batch());
  }

  Arrays gather(const Batch& batch) const override {
    const PositionBatch positions(batch, positions_);
    Arrays inputs = loss_->gather(positions.batch());
    for (auto& [name, array] : inputs) array = positions.inModelsOrder(array);
    return inputs;
  }

  Array labels(const Batch& batch) const override {
    const std::vector<std::int64_t> rows = positions_.spans.rowsOf(batch.samples);
    return loss_->labels({rows, std::ssize(rows)});
  }

  std::string definition() const override { return loss_->definition(); }

  std::int64_t terms(const Batch& batch) const override {
    return loss_->terms(PositionBatch(batch, positions_).batch());
  }

  double divisor(const Batch& batch) const override {
    return loss_->divisor(PositionBatch(batch, positions_).batch());
  }

  std::int64_t classCount() const override { return loss_->classCount(); }
  std::int64_t columnCount() const override { return loss_->columnCount(); }

  void tellOutcomes(const Batch& batch, const std::vector<Array>& results,
                    const OutcomeSink& sink) const override {
    const PositionBatch positions(batch, positions_);
    loss_->tellOutcomes(positions.batch(), positions.inOwnOrder(results), sink);
  }

  std::vector<LossPart> parts(const Batch& batch, const std::vector<Array>& results,
                              double loss) const override {
    return loss_->parts(PositionBatch(batch, positions_).batch(), results, loss);
  }

 private:
  std::unique_ptr<Loss> loss_;
  Positions positions_;
};

}  // namespace

std::unique_ptr<Loss> overPositions(std::unique_ptr<Loss> loss, Positions positions) {
  return std::make_unique<PositionLoss>(std::move(loss), std::move(positions));
}

}  // namespace abele::train
