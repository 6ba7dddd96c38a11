#include "train/batching.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "train/model_edits.hpp"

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
std::optional<std::int64_t> extentBeforeBatch(const Shape& a, const Shape& b) {
  if (a == b) return std::nullopt;
  return elementCount({a.begin(), std::ranges::mismatch(a, b).in1});
}

/// Finds out at which batch sizes a network runs, by comparing each with one that it is made for.
class SizeProbe {
 public:
  SizeProbe(Network& network, const Samples& samples, std::int64_t wanted, bool perSample)
      : network_(network), samples_(samples), perSample_(perSample), native_(findNative(wanted)) {}

  std::int64_t native() const { return native_; }

  bool accepts(std::int64_t size) const {
    return size == native_ ||
           (keepsSamplesApart(size) &&
            std::ranges::all_of(network_.outputs(),
                                [&](const std::string& output) { return scales(output, size); }));
  }

  TensorType sampleType(const std::string& output) const {
    TensorType type = typesAt(native_).at(output);
    require(perSample_ || elementCount(type.shape) == 1,
            "a loss must be one number, but '{}' is {}", output, type.shape);
    if (!perSample_) return type;
    const bool divides = !type.shape.empty() && type.shape.front() % native_ == 0;
    require(divides && (!keepsSamplesApart(native_ + 1) || scales(output, native_ + 1)),
            "'{}' has the shape {} for {} samples, so they are not on its first axis; select "
            "another output, or name a scalar as the loss",
            output, type.shape, native_);
    type.shape.front() /= native_;
    return type;
  }

 private:
  const TensorTypes& typesAt(std::int64_t size) const {
    TensorTypes inputs;
    for (const Feed& feed : samples_.feeds) {
      inputs[feed.name] = {feed.type, batchShape(feed.sampleShape, size)};
    }
    return network_.typesFor(inputs);
  }

  bool compilesAt(std::int64_t size) const {
    try {
      typesAt(size);
      return true;
    } catch (const InternalError&) {
      throw;
    } catch (const Error&) {
      return false;
    }
  }

  std::int64_t findNative(std::int64_t wanted) const {
    if (samples_.declaredBatch) return *samples_.declaredBatch;
    // A size of 1 is the last resort, since a Squeeze treats it unlike any other. Where nothing
    // compiles, the first size gives the error.
    const std::int64_t first = std::max<std::int64_t>(std::min(wanted, samples_.count), 2);
    for (const std::int64_t size : {first, wanted, std::int64_t{1}}) {
      if (compilesAt(size)) return size;
    }
    for (const std::int64_t size : network_.leadingSizes()) {
      if (compilesAt(size)) return size;
    }
    return first;
  }

  /// A Reshape to [8, -1], exported for 8 samples, compiles for 16 and then mixes them in pairs.
  bool keepsSamplesApart(std::int64_t size) const {
    const TensorTypes& reference = typesAt(native_);
    if (!compilesAt(size)) return false;
    const TensorTypes& types = typesAt(size);
    const auto extent = [&](const std::string& tensor) {
      return extentBeforeBatch(reference.at(tensor).shape, types.at(tensor).shape);
    };
    return !samples_.declaredBatch ||
           std::ranges::all_of(network_.reshapes(), [&](const OnnxNode& reshape) {
             return extent(reshape.inputs[0]) == extent(reshape.outputs[0]);
           });
  }

  bool scales(const std::string& output, std::int64_t size) const {
    Shape expected = typesAt(native_).at(output).shape;
    if (perSample_ && !expected.empty()) expected.front() = expected.front() / native_ * size;
    return typesAt(size).at(output).shape == expected;
  }

  Network& network_;
  const Samples& samples_;
  bool perSample_;
  std::int64_t native_;
};

}  // namespace

Batching::Batching(Network& network, const Samples& samples, std::optional<std::int64_t> wanted,
                   Outputs outputs, std::int64_t microBatches) {
  const bool perSample = outputs == Outputs::PerSample;
  const bool usesStatistics = usesBatchStatistics(network.model());
  const bool mayPad = perSample && !usesStatistics;
  const std::string_view harmed = perSample ? "its batch norm's statistics" : "its own loss";
  std::int64_t limit = wanted.value_or(defaultBatchSize);
  const SizeProbe probe(network, samples, largestPart(limit, microBatches), perSample);
  const std::int64_t native = probe.native();
  for (const auto& output : network.outputs()) sampleTypes_[output] = probe.sampleType(output);

  const bool mayChoose = !wanted || network.mode() == Mode::Inference;
  if (mayChoose && !probe.accepts(largestPart(std::min(limit, samples.count), microBatches))) {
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
  const bool underfills = full_ < limit && fullPart < native && !probe.accepts(fullPart);
  const auto formOf = [&](std::int64_t count) {
    std::int64_t parts = microBatches;
    if (!mayPad && (count < full_ || count % parts != 0 || underfills)) {
      parts = equalParts(count, underfills ? native : fullPart, usesStatistics);
    }
    const std::int64_t size = largestPart(count, parts);
    if (probe.accepts(size)) return Batch{.size = size * parts, .microBatches = parts};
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
