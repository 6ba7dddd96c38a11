#include "train/losses/loss_sum.hpp"

#include <utility>

#include "graph/ir/functions.hpp"

namespace abele::train {
namespace {

class LossSum final : public Loss {
 public:
  explicit LossSum(std::vector<WeightedLoss> losses) : losses_(std::move(losses)) {}

  /// The first loss's results with the sum in front, and last a list of all the losses.
  Values of(const OutputValues& outputs, const Batch& batch) const override {
    Values results;
    Values each;
    Value total;
    for (const auto& [loss, weight] : losses_) {
      const Values own = loss->of(outputs, batch);
      if (results.empty()) results = own;
      each.push_back(cast(reshape(own.front(), {1}), results.front().type()));
      if (weight > 0) total = plus(total, each.back() * weight);
    }
    results.front() = total;
    results.push_back(concat(each, 0));
    return results;
  }

  std::string key(const Batch& batch) const override { return last().key(batch); }
  std::string definition() const override { return last().definition(); }
  bool isDivisible() const override { return last().isDivisible(); }
  std::string paddingFault() const override { return last().paddingFault(); }

  Arrays gather(const Batch& batch) const override {
    Arrays inputs;
    for (const WeightedLoss& each : losses_) inputs.merge(each.loss->gather(batch));
    return inputs;
  }

  Array labels(const Batch& batch) const override {
    std::vector<Array> all;
    all.reserve(losses_.size());
    for (const WeightedLoss& each : losses_) all.push_back(each.loss->labels(batch));
    return joinedBytes(all);
  }

  std::int64_t terms(const Batch& batch) const override { return first().terms(batch); }
  std::int64_t classCount() const override { return first().classCount(); }
  std::int64_t columnCount() const override { return first().columnCount(); }
  void tellOutcomes(const Batch& batch, const std::vector<Array>& results,
                    const OutcomeSink& sink) const override {
    first().tellOutcomes(batch, results, sink);
  }

 private:
  const Loss& first() const { return *losses_.front().loss; }
  const Loss& last() const { return *losses_.back().loss; }

  std::vector<LossPart> parts(const Batch& batch, const std::vector<Array>& results,
                              double /*loss*/) const override {
    std::vector<LossPart> parts;
    parts.reserve(losses_.size());
    for (const auto& [loss, weight] : losses_) parts.push_back({0, weight, loss->divisor(batch)});
    const std::vector<double> values = results.back().toVector<double>();
    const double share = static_cast<double>(parts.size()) / static_cast<double>(values.size());
    for (std::size_t i = 0; i < values.size(); ++i)
      parts[i % parts.size()].loss += values[i] * share;
    return parts;
  }

  std::vector<WeightedLoss> losses_;
};

}  // namespace

std::unique_ptr<Loss> sumOfLosses(std::vector<WeightedLoss> losses) {
  if (losses.size() == 1 && losses.front().weight == 1) return std::move(losses.front().loss);
  return std::make_unique<LossSum>(std::move(losses));
}

}  // namespace abele::train
