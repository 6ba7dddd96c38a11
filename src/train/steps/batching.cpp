#include "train/steps/batching.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "train/options/table.hpp"

namespace abele::train {
namespace {

/// Unlike ceilDiv, it takes the largest count, which stands for all samples.
std::int64_t largestPart(std::int64_t count, std::int64_t parts) { return (count - 1) / parts + 1; }

/// Into how many equal parts `count` goes, for parts as near to `size` as can be: no larger, to
/// keep within memory, or for a batch norm no smaller.
std::int64_t equalParts(std::int64_t count, std::int64_t size, bool noSmaller) {
  std::int64_t parts =
      noSmaller ? std::max<std::int64_t>(count / size, 1) : largestPart(count, size);
  while (count % parts != 0) parts += noSmaller ? -1 : 1;
  return parts;
}

/// How many elements lie before the first axis that differs. Absent if the shapes are equal.
std::optional<std::int64_t> extentBeforeGrowth(const Shape& a, const Shape& b) {
  if (a == b) return std::nullopt;
  return elementCount({a.begin(), std::ranges::mismatch(a, b).in1});
}

/// The numbers of samples that a network runs on. Its operators are asked about each.
class BatchSizes {
 public:
  BatchSizes(const Network& network, const Samples& samples, std::int64_t wanted, bool perSample)
      : network_(network), samples_(samples), perSample_(perSample), native_(findNative(wanted)) {
    if (at(native_).refusal) std::rethrow_exception(at(native_).refusal);
  }

  /// One that the network is made for.
  std::int64_t native() const { return native_; }

  bool accepts(std::int64_t size) const {
    const auto scalesToIt = [&](const std::string& output) { return scales(output, size); };
    return size == native_ || (takes(size) && std::ranges::all_of(network_.outputs(), scalesToIt));
  }

  TensorType sampleType(const std::string& output) const {
    TensorType type = at(native_).outputs.at(output);
    require(perSample_ || elementCount(type.shape) == 1,
            "a loss must be one number, but '{}' is {}", output, type.shape);
    if (!perSample_) return type;
    const bool divides = !type.shape.empty() && type.shape.front() % native_ == 0;
    require(divides && (!grows(output) || scales(output, native_ + 1)),
            "'{}' has the shape {} for {} samples, so they are not on its first axis; select "
            "another output, or name a scalar as the loss",
            output, type.shape, native_);
    type.shape.front() /= native_;
    return type;
  }

 private:
  const Trial& at(std::int64_t size) const { return network_.trial(inputTypes(samples_, size)); }

  /// An export whose inputs leave the size open may have one baked in, at the op that refuses.
  std::int64_t findNative(std::int64_t wanted) const {
    if (samples_.declaredBatch) return *samples_.declaredBatch;
    // One sample is no basis for other numbers, since a Squeeze treats it unlike any of them.
    const std::int64_t first = std::max<std::int64_t>(std::min(wanted, samples_.count), 2);
    Shape baked = at(first).sizesAtRefusal;
    std::erase(baked, 1);  // It comes last, since it also broadcasts to any size that is baked in.
    for (const std::int64_t size : concatenated(concatenated({first}, baked), {wanted, 1})) {
      if (0 < size && size <= std::max(first, largestBakedSize) && !at(size).refusal) return size;
    }
    return first;
  }

  /// A Reshape to [8, -1], exported for 8 samples, also takes 16 and then mixes them in pairs.
  bool takes(std::int64_t size) const {
    const auto keepsApart = [](const auto& a, const auto& b) {
      return extentBeforeGrowth(a.first, b.first) == extentBeforeGrowth(a.second, b.second);
    };
    return !at(size).refusal &&
           (!samples_.declaredBatch ||
            std::ranges::equal(at(native_).reshapes, at(size).reshapes, keepsApart));
  }

  /// A Slice or a gather may cut any batch down to the size that the inputs declare.
  bool grows(const std::string& output) const {
    return takes(native_ + 1) && (!samples_.declaredBatch || at(native_ + 1).outputs.at(output) !=
                                                                 at(native_).outputs.at(output));
  }

  bool scales(const std::string& output, std::int64_t size) const {
    Shape expected = at(native_).outputs.at(output).shape;
    if (perSample_ && !expected.empty()) expected.front() = expected.front() / native_ * size;
    return at(size).outputs.at(output).shape == expected;
  }

  static constexpr std::int64_t largestBakedSize = 1 << 16;

  const Network& network_;
  const Samples& samples_;
  bool perSample_;
  std::int64_t native_;
};

}  // namespace

TensorTypes inputTypes(const Samples& samples, std::int64_t size) {
  TensorTypes inputs;
  for (const data::Feed& feed : samples.feeds)
    inputs[feed.name] = {feed.type, data::batchShape(feed.sampleShape, size)};
  return inputs;
}

Batching::Batching(const Network& network, const Samples& samples,
                   std::optional<std::int64_t> wanted, Outputs outputs, std::int64_t microBatches) {
  const bool perSample = outputs == Outputs::PerSample;
  const bool usesStatistics = network.usesBatchStatistics();
  const bool mayPad = perSample && !usesStatistics;
  const std::string_view harmed = perSample ? "its batch norm's statistics" : "its own loss";
  std::int64_t limit = wanted.value_or(defaults::batchSize);
  const BatchSizes sizes(network, samples, largestPart(limit, microBatches), perSample);
  const std::int64_t native = sizes.native();
  for (const auto& output : network.outputs()) sampleTypes_[output] = sizes.sampleType(output);

  const bool mayChoose = !wanted || network.mode() == Mode::Inference;
  if (mayChoose && !sizes.accepts(largestPart(std::min(limit, samples.count), microBatches))) {
    limit = native * microBatches;
  }
  full_ = std::min(limit, samples.count);
  require(limit >= microBatches,
          "a batch of {} cannot be divided into {} micro-batches (the accumulation times the "
          "replicas times the ranks); use a larger batch size",
          limit, microBatches);
  require(mayPad || full_ < limit || full_ % microBatches == 0,
          "a batch of {0} does not divide into {1} equal micro-batches, and padding the model's "
          "inputs would change {2}; use a batch size that is a multiple of {1}",
          full_, microBatches, harmed);

  // All the data may be less than a batch, and fill too few micro-batches of a fixed size.
  const std::int64_t fullPart = largestPart(full_, microBatches);
  const bool underfills = full_ < limit && fullPart < native && !sizes.accepts(fullPart);
  const auto formOf = [&](std::int64_t count) {
    std::int64_t parts = microBatches;
    if (!mayPad && (count < full_ || count % parts != 0 || underfills)) {
      parts = equalParts(count, underfills ? native : fullPart, usesStatistics);
    }
    const std::int64_t size = largestPart(count, parts);
    if (sizes.accepts(size)) return Batch{.size = size * parts, .microBatches = parts};
    // It takes as many runs at the network's own size as cover it.
    require(mayPad || count % native == 0,
            "the model is fixed at batches of {0}, and padding a batch of {1} would change {2}; "
            "use a batch size and a number of samples (there are {3}) that are multiples of {0}, "
            "or export it with a dynamic batch axis",
            native, count, harmed, samples.count);
    parts = mayPad ? roundUp(largestPart(count, native), microBatches) : count / native;
    return Batch{.size = native * parts, .microBatches = parts};
  };
  fullForm_ = formOf(full_);
  if (samples.count % full_ != 0) lastForm_ = formOf(samples.count % full_);
}

std::vector<Batch> Batching::split(std::span<const std::int64_t> order) const {
  std::vector<Batch> batches;
  for (; std::ssize(order) >= full_; order = order.subspan(full_)) {
    batches.emplace_back(fullForm_).samples = order.first(full_);
  }
  if (!order.empty()) batches.emplace_back(lastForm_).samples = order;
  return batches;
}

}  // namespace abele::train
