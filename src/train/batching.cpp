#include "train/batching.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "train/model_edits.hpp"

namespace abele::train {
namespace {

constexpr std::int64_t defaultBatchSize = 64;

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
                   Outputs outputs) {
  const bool perSample = outputs == Outputs::PerSample;
  const SizeProbe probe(network, samples, wanted.value_or(defaultBatchSize), perSample);
  const std::int64_t native = probe.native();
  for (const auto& output : network.outputs()) sampleTypes_[output] = probe.sampleType(output);

  full_ = std::min(wanted.value_or(defaultBatchSize), samples.count);
  const bool mayChoose = !wanted || network.mode() == Mode::Inference;
  if (mayChoose && !probe.accepts(full_)) full_ = std::min(native, samples.count);

  const auto padded = [&](std::int64_t size) {
    if (probe.accepts(size)) return size;
    require(size < native,
            "the model is fixed at batches of {0} and cannot run on {1} samples; use a batch size "
            "of {0}, or export it with a dynamic batch axis",
            native, size);
    require(perSample && !usesBatchStatistics(network.model()),
            "the model is fixed at batches of {0}, and padding a batch of {1} would change {2}; "
            "use a batch size of {0} and a multiple of {0} samples (there are {3}), or export it "
            "with a dynamic batch axis",
            native, size, perSample ? "its batch norm's statistics" : "its own loss",
            samples.count);
    return native;
  };
  paddedFull_ = padded(full_);
  if (samples.count % full_ != 0) paddedLast_ = padded(samples.count % full_);
}

std::vector<Batch> Batching::split(std::span<const std::int64_t> order) const {
  std::vector<Batch> batches;
  for (; std::ssize(order) >= full_; order = order.subspan(full_)) {
    batches.push_back({order.first(full_), paddedFull_});
  }
  if (!order.empty()) batches.push_back({order, paddedLast_});
  return batches;
}

}  // namespace abele::train
