#include "train/passes/rank_parts.hpp"

#include <algorithm>
#include <cstring>
#include <string>
#include <type_traits>

#include "abele/ranks.hpp"
#include "runtime/ranks/job.hpp"

namespace abele::train {

RankPart::RankPart(bool divides) {
  if (!divides) return;
  rank_ = rank();
  ranks_ = rankCount();
}

Batch RankPart::of(const Batch& batch) const {
  if (!divides(batch)) return batch;
  Batch part = batch;
  part.size /= ranks_;
  part.microBatches /= ranks_;
  const std::int64_t first = rank_ * part.size;
  const std::int64_t count = std::min(std::ssize(batch.samples) - first, part.size);
  part.samples = count > 0 ? batch.samples.subspan(first, count) : batch.samples.first(1);
  return part;
}

Arrays RankPart::rowsOf(Arrays whole, const Batch& batch) const {
  if (!divides(batch)) return whole;
  for (auto& [name, array] : whole) {
    const std::int64_t rows = array.shape().front() / ranks_;
    array = array.rows(rank_ * rows, (rank_ + 1) * rows);
  }
  return whole;
}

std::vector<Array> RankPart::joined(std::vector<Array> outputs, const Batch& batch) const {
  if (ranks_ == 1) return outputs;
  std::string own;
  for (const Array& output : outputs) {
    own.append(reinterpret_cast<const char*>(output.bytes()), output.byteSize());
  }
  const std::vector<std::string> all = ranks::Job::current().gather("ending a step", own);
  std::size_t offset = 0;
  for (Array& output : outputs) {
    // The first is the loss, whose mean is taken. It must show a NaN from any rank.
    const int parts = divides(batch) || &output == outputs.data() ? ranks_ : 1;
    const std::size_t bytes = output.byteSize();
    output = Array(output.type(), {parts, output.size()});
    for (int part = 0; part < parts; ++part) {
      std::memcpy(output.bytes() + part * bytes, all[part].data() + offset, bytes);
    }
    offset += bytes;
  }
  return outputs;
}

Turns::Turns(std::span<const Batch> batches, bool shared) : ranks_(shared ? rankCount() : 1) {
  for (std::size_t i = shared ? rank() : 0; i < batches.size(); i += ranks_) {
    own_.push_back(batches[i]);
  }
}

Metrics Turns::next(const std::function<Metrics(const Batch&)>& measure) {
  static_assert(std::is_trivially_copyable_v<Metrics>);
  if (ranks_ == 1) return measure(own_[done_++]);
  if (done_ % ranks_ == 0) {
    const std::size_t round = done_ / ranks_;
    const Metrics own = round < own_.size() ? measure(own_[round]) : Metrics();
    round_.clear();
    for (const std::string& bytes : ranks::Job::current().gather(
             "measuring a batch", {reinterpret_cast<const char*>(&own), sizeof own})) {
      std::memcpy(&round_.emplace_back(), bytes.data(), sizeof own);
    }
  }
  return round_[done_++ % ranks_];
}

}  // namespace abele::train
