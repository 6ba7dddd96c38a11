#include "train/passes/batch_plan.hpp"

#include <algorithm>
#include <queue>

#include "core/shape.hpp"
#include "data/shuffle.hpp"

namespace abele::train {

BatchPlan::BatchPlan(const Samples& samples, const Divider& divide, Lengths lengths,
                     const std::set<std::size_t>& unpadded)
    : count_(samples.count), batching_(divide(samples)), lengths_(std::move(lengths)) {
  if (unpadded.empty()) return;
  std::map<Shape, std::int64_t> groups;
  for (std::int64_t sample = 0; sample < count_; ++sample) {
    Shape own;
    for (const std::size_t index : unpadded)
      own.push_back(samples.lengths[index].spans.lengthOf(sample));
    groupOf_.push_back(groups.try_emplace(own, std::ssize(groups)).first->second);
  }
  Shape sizes;
  for (const std::vector<std::int64_t>& batch : grouped(data::shuffled(count_, {}))) {
    const std::int64_t size = sizes.emplace_back(std::ssize(batch));
    if (forms_.contains(size)) continue;
    // It runs as it would were it all the data.
    Samples few = samples;
    few.count = size;
    forms_[size] = divide(few).split(batch).front();
  }
  batches_ = data::Spans(sizes);
}

std::vector<std::vector<std::int64_t>> BatchPlan::grouped(data::Indices order) const {
  std::vector<std::vector<std::int64_t>> batches;
  std::map<std::int64_t, std::size_t> open;
  for (const std::int64_t sample : order) {
    const auto [place, isNew] = open.try_emplace(groupOf_[sample], batches.size());
    if (isNew) batches.emplace_back();
    batches[place->second].push_back(sample);
    if (std::ssize(batches[place->second]) == batching_.batchSize()) open.erase(place);
  }
  return batches;
}

std::vector<std::int64_t> BatchPlan::arranged(std::vector<std::int64_t> order) const {
  if (groupOf_.empty()) return order;
  std::map<std::int64_t, std::queue<std::vector<std::int64_t>>> bySize;
  for (std::vector<std::int64_t>& batch : grouped(order))
    bySize[std::ssize(batch)].push(std::move(batch));
  for (std::int64_t step = 0; step < batches_.count(); ++step) {
    auto& waiting = bySize.at(batches_.lengthOf(step));
    std::ranges::copy(waiting.front(), order.begin() + batches_.startOf(step));
    waiting.pop();
  }
  return order;
}

std::vector<Batch> BatchPlan::split(data::Indices order) const {
  std::vector<Batch> batches;
  if (groupOf_.empty()) {
    batches = batching_.split(order);
  } else {
    for (std::int64_t step = stepsFor(count_ - std::ssize(order)); !order.empty(); ++step) {
      const std::int64_t size = batches_.lengthOf(step);
      batches.emplace_back(forms_.at(size)).samples = order.first(size);
      order = order.subspan(size);
    }
  }
  for (Batch& batch : batches) batch.lengths = lengths_.padded(batch.samples);
  return batches;
}

std::vector<Batch> BatchPlan::largest(std::vector<std::int64_t>& samples) const {
  samples = axisRange(0, batching_.batchSize() + count_ % batching_.batchSize());
  std::vector<Batch> batches = batching_.split(samples);
  for (Batch& batch : batches) batch.lengths = lengths_.longest();
  return batches;
}

bool BatchPlan::leavesBatchesWhole() const {
  return batching_.leavesBatchesWhole() && std::ranges::all_of(forms_, [](const auto& form) {
           return form.second.size == form.first && form.second.microBatches == 1;
         });
}

std::int64_t BatchPlan::stepsFor(std::int64_t samples) const {
  if (groupOf_.empty()) return ceilDiv(samples, batching_.batchSize());
  return samples == 0 ? 0 : batches_.sampleOf(samples - 1) + 1;
}

std::int64_t BatchPlan::samplesIn(std::int64_t steps) const {
  return groupOf_.empty() ? std::min(steps * batching_.batchSize(), count_)
                          : batches_.startOf(std::min(steps, batches_.count()));
}

}  // namespace abele::train
