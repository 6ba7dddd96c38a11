#include "train/passes/rank_parts.hpp"

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "abele/ranks.hpp"
#include "runtime/ranks/job.hpp"

namespace abele::train {
namespace {

template <class T>
void pack(std::string& message, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  message.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class T>
void unpack(std::string_view& message, T& value) {
  message.remove_prefix(message.copy(reinterpret_cast<char*>(&value), sizeof value));
}

/// Those that measuring one batch sets.
void forEachField(Metrics& metrics, const auto& visit) {
  visit(metrics.loss);
  visit(metrics.accuracy);
  visit(metrics.samples);
  visit(metrics.terms);
  std::size_t parts = metrics.parts.size();
  visit(parts);
  metrics.parts.resize(parts);
  for (LossPart& part : metrics.parts) visit(part);
}

}  // namespace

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

Metrics Turns::next(const Measure& measure, const OutcomeSink& sink) {
  if (ranks_ == 1) return measure(own_[done_++], sink);
  if (done_ % ranks_ == 0) {
    const std::size_t round = done_ / ranks_;
    std::string outcomes;
    const OutcomeSink keep = [&](const Outcome& each) { pack(outcomes, each); };
    Metrics own = round < own_.size() ? measure(own_[round], sink ? keep : nullptr) : Metrics();
    std::string message;
    forEachField(own, [&](const auto& field) { pack(message, field); });
    round_ = ranks::Job::current().gather("measuring a batch", message + outcomes);
  }
  std::string_view message = round_[done_++ % ranks_];
  Metrics metrics;
  forEachField(metrics, [&](auto& field) { unpack(message, field); });
  for (Outcome outcome{}; !message.empty(); sink(outcome)) unpack(message, outcome);
  return metrics;
}

}  // namespace abele::train
