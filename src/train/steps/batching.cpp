#include "train/steps/batching.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "train/options/table.hpp"

namespace abele::train {
namespace {

/// The samples that share a range change only each other's rounding, which is not worth more
/// memory.
constexpr std::int64_t mostSamplesInOneRange = 256;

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
      : network_(network),
        samples_(samples),
        perSample_(perSample),
        native_(findNative(wanted)),
        followed_(native_) {
    if (at(native_).refusal) std::rethrow_exception(at(native_).refusal);
    const std::int64_t largest = std::min(wanted, samples.count);
    if (largest > native_ && !isBakedIn() && takes(largest)) followed_ = largest;
    for (const std::string& output : network.outputs()) layouts_[output] = findLayout(output);
  }

  /// One that the network is made for.
  std::int64_t native() const { return native_; }

  bool accepts(std::int64_t size) const {
    const auto scalesToIt = [&](const std::string& output) {
      return scales(output, layouts_.at(output), size);
    };
    return size == native_ || (takes(size) && std::ranges::all_of(network_.outputs(), scalesToIt));
  }

  const std::map<std::string, OutputLayout>& layouts() const { return layouts_; }

  /// The node at which samples meet, if some output depends on several.
  std::optional<std::string> meeting() const {
    if (samples_.isOneSample()) return "the inputs, which are one whole";
    for (const auto& [output, flow] : at(followed_).flows) {
      if (flow.samplesMeet()) return flow.meeting;
    }
    return std::nullopt;
  }

  bool sharesRange() const { return at(followed_).sharesRange; }

  /// Whether an output has two axes as long as the batch, as the scores of all pairs have. Where
  /// the network takes other sizes, findLayout has shown that to be chance.
  bool scoresPairs() const {
    return meeting() && !sharesRange() && !takes(native_ + 1) &&
           std::ranges::any_of(at(followed_).outputs, [&](const auto& output) {
             return std::ranges::count(output.second.shape, followed_) > 1;
           });
  }

  bool isMean(std::int64_t part) const {
    const std::int64_t other = part > 1 && part != followed_ ? part : followed_ + 1;
    return takes(other) && isMeanOfSamples(at(followed_).flows.begin()->second, followed_,
                                           at(other).flows.begin()->second, other);
  }

 private:
  const Trial& at(std::int64_t size) const {
    std::shared_ptr<const Trial>& trial = trials_[size];
    if (!trial) trial = network_.trial(samples_, size);
    return *trial;
  }

  OutputLayout findLayout(const std::string& output) const {
    require(std::ranges::count(at(followed_).liveOutputs, output) == 0,
            "the size of '{}' depends on data, so its rows cannot be paired with samples or "
            "labels; select another output, or compute the loss in the model and name it",
            output);
    OutputLayout layout{at(followed_).outputs.at(output)};
    Shape& shape = layout.single.shape;
    require(perSample_ || elementCount(shape) == 1, "a loss must be one number, but '{}' is {}",
            output, shape);
    if (!perSample_) return layout;
    const std::int64_t stride = at(followed_).flows.at(output).stride;
    const std::optional<std::int64_t> traced = axisOfSamples(shape, stride, followed_);
    layout.axis = traced ? *traced : guessAxis(output);
    const Shape whole = shape;
    const bool divides = !shape.empty() && shape[layout.axis] % followed_ == 0;
    if (divides) shape[layout.axis] /= followed_;
    require(
        divides && scales(output, layout, native_) &&
            (traced || isBakedIn() || !takes(native_ + 1) || scales(output, layout, native_ + 1)),
        "'{}' has the shape {} for {} samples, so none of its axes holds them; select another "
        "output, or name a scalar as the loss",
        output, whole, followed_);
    const std::int64_t runs = traced ? elementCount(shape) / stride
                                     : elementCount(pick(shape, axisRange(0, layout.axis)));
    layout.runs = std::max<std::int64_t>(runs, 1);
    return layout;
  }

  /// Where the samples cannot be followed: the axis that grows with them, or else the inputs'.
  std::int64_t guessAxis(const std::string& output) const {
    const Shape& shape = at(followed_).outputs.at(output).shape;
    const std::int64_t other = followed_ == native_ ? native_ + 1 : native_;
    std::int64_t axis = samples_.feeds.front().axis.value_or(0);
    if (takes(other)) {
      axis = std::ranges::mismatch(shape, at(other).outputs.at(output).shape).in1 - shape.begin();
    } else if (axis < std::ssize(shape) && shape[axis] != followed_) {
      axis = 0;
    }
    return axis < std::ssize(shape) ? axis : 0;
  }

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
    return !samples_.isOneSample() && !at(size).refusal &&
           (picksAmongSamples(native_) || !picksAmongSamples(std::max<std::int64_t>(size, 2))) &&
           (!samples_.declaredBatch ||
            std::ranges::equal(at(native_).reshapes, at(size).reshapes, keepsApart));
  }

  /// Indices that the export made for its own size may fit others too, and then pick wrongly.
  bool picksAmongSamples(std::int64_t size) const {
    return std::ranges::any_of(at(size).flows, [](const auto& output) {
      return output.second.cause != SampleFlow::Cause::Arithmetic;
    });
  }

  /// An export of a fixed size that picks among its samples may give as many rows for any size.
  bool isBakedIn() const { return samples_.declaredBatch && picksAmongSamples(native_); }

  bool scales(const std::string& output, const OutputLayout& layout, std::int64_t size) const {
    return at(size).outputs.at(output).shape ==
           (perSample_ ? layout.shapeFor(size) : layout.single.shape);
  }

  static constexpr std::int64_t largestBakedSize = 1 << 16;

  const Network& network_;
  const Samples& samples_;
  bool perSample_;
  mutable std::map<std::int64_t, std::shared_ptr<const Trial>> trials_;
  std::int64_t native_;
  /// The one at which the samples are followed through the graph.
  std::int64_t followed_;
  std::map<std::string, OutputLayout> layouts_;
};

}  // namespace

bool isMeanOfSamples(const SampleFlow& a, std::int64_t samplesOfA, const SampleFlow& b,
                     std::int64_t samplesOfB) {
  const auto goesDown = [&](double x, double y) {
    const double total = x * static_cast<double>(samplesOfA);
    return std::abs(total - y * static_cast<double>(samplesOfB)) <= 1e-5 * total;
  };
  return a.kind == SampleFlow::Kind::Summed && b.kind == a.kind &&
         a.otherNumbers == b.otherNumbers && std::ranges::equal(a.factors, b.factors, goesDown);
}

Batching::Batching(const Network& network, const Samples& samples,
                   std::optional<std::int64_t> wanted, Outputs outputs, std::int64_t microBatches) {
  const bool perSample = outputs != Outputs::Reduced;
  const bool together = outputs == Outputs::TakenTogether;
  const bool usesStatistics = network.usesBatchStatistics();
  const bool infers = network.mode() == Mode::Inference;
  std::int64_t limit = wanted.value_or(defaults::batchSize);
  const BatchSizes sizes(network, samples, limit, perSample);
  const std::int64_t native = sizes.native();
  layouts_ = sizes.layouts();
  keepsOrder_ = sizes.scoresPairs();

  const std::optional<std::string> meeting = sizes.meeting();
  const bool keepsApart = perSample && !usesStatistics && !meeting;
  const bool mayPad = keepsApart && !together;
  const std::string harmed = !perSample   ? "its own loss"
                             : meeting    ? "the other samples' results, which meet at " + *meeting
                             : keepsApart ? "the loss, which is no plain mean over the samples"
                                          : "its batch norm's statistics";
  const std::int64_t asked = microBatches;
  const auto staysWhole = [&](std::int64_t part) {
    return together || (meeting && (perSample || !sizes.isMean(part)));
  };
  if (asked > 1 && staysWhole(largestPart(std::min(limit, samples.count), asked))) microBatches = 1;

  if (!wanted || infers) {
    // Samples that meet must be those that the file declares, or in inference all that are given.
    const bool outputsMix = perSample && meeting;
    if (outputsMix && infers && !wanted)
      limit = sizes.sharesRange() ? mostSamplesInOneRange : samples.count;
    if ((outputsMix && samples.declaredBatch) ||
        !sizes.accepts(largestPart(std::min(limit, samples.count), microBatches)))
      limit = together || (microBatches < asked && sizes.accepts(native * asked)) ? native
                                                                                  : native * asked;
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
    if (together && keepsApart && count < native) return Batch{.size = native};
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
  rest_ = samples.count % full_;
  if (rest_ != 0) lastForm_ = formOf(rest_);

  if (fullForm_.microBatches == 1 ? microBatches < asked : together || (perSample && meeting)) {
    warning_ = fmt::format(
        "{}, at {}, so {}",
        perSample && meeting ? "the samples of a batch depend on each other"
                             : "the loss is no plain mean over the samples",
        meeting.value_or("the loss function"),
        fullForm_.microBatches == 1
            ? "each batch runs whole, whatever --accumulate, --replicas, --pipeline and ranks ask"
            : fmt::format("they meet in the groups of {} that the model is fixed at", native));
  }
}

bool Batching::leavesBatchesWhole() const {
  return fullForm_.microBatches == 1 && fullForm_.size == full_ && lastForm_.microBatches == 1 &&
         lastForm_.size == rest_;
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
