#include "train/losses/loss.hpp"

#include <algorithm>
#include <numeric>

namespace abele::train {

Metrics Loss::measure(const Batch& batch, const std::vector<Array>& results) const {
  const std::vector<double> losses = results.front().toVector<double>();
  Metrics metrics{.loss = std::reduce(losses.begin(), losses.end()) / std::ssize(losses),
                  .samples = std::ssize(batch.samples),
                  .terms = terms(batch)};
  metrics.parts = parts(batch, results, metrics.loss);
  if (classCount() > 0) {
    std::int64_t right = 0;
    tellOutcomes(batch, results,
                 [&](const Outcome& each) { right += each.label == each.predicted ? 1 : 0; });
    metrics.accuracy = static_cast<double>(right) / std::max<std::int64_t>(metrics.terms, 1);
  }
  return metrics;
}

void add(Metrics& totals, const Metrics& more) {
  const auto blend = [](double old, double now, auto count, auto total) {
    const double share = total > 0 ? static_cast<double>(count) / static_cast<double>(total) : 0;
    return old * (1 - share) + now * share;
  };
  totals.samples += more.samples;
  totals.terms += more.terms;
  totals.seconds += more.seconds;
  if (more.accuracy)
    totals.accuracy = blend(totals.accuracy.value_or(0), *more.accuracy, more.terms, totals.terms);
  totals.loss = more.parts.empty() ? blend(totals.loss, more.loss, more.terms, totals.terms) : 0;
  totals.parts.resize(std::max(totals.parts.size(), more.parts.size()));
  for (std::size_t i = 0; i < more.parts.size(); ++i) {
    LossPart& part = totals.parts[i];
    part.weight = more.parts[i].weight;
    part.divisor += more.parts[i].divisor;
    part.loss = blend(part.loss, more.parts[i].loss, more.parts[i].divisor, part.divisor);
    if (part.weight > 0) totals.loss += part.weight * part.loss;
  }
}

Array joinedBytes(const std::vector<Array>& arrays) {
  std::string bytes;
  for (const Array& array : arrays) {
    if (array) bytes.append(reinterpret_cast<const char*>(array.bytes()), array.byteSize());
  }
  return Array::copyOf(DataType::UINT8, {std::ssize(bytes)}, bytes.data());
}

}  // namespace abele::train
