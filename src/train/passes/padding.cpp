#include "train/passes/padding.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "core/error.hpp"
#include "core/error_context.hpp"
#include "core/log.hpp"
#include "core/wording.hpp"

namespace abele::train {
namespace {

/// Whether padding shows may depend on a sample's values, as under a maximum.
constexpr std::int64_t samplesTried = 16;

bool holdsOnlyZeros(const Array& array) {
  return std::ranges::count(array.toVector<float>(), 0.0F) == array.size();
}

/// A weight that starts as zeros, as a bias or a new head may, hides what training will show.
Arrays standInsForZeros(const Model& model) {
  Arrays values;
  std::minstd_rand random;
  for (const std::string& name : model.choice.trained) {
    const Array weight = model.valueOf(name);
    // Most are settled by their first element.
    if (weight.size() == 0 || !holdsOnlyZeros(weight.reshaped({weight.size()}).rows(0, 1)) ||
        !holdsOnlyZeros(weight))
      continue;
    std::vector<double> numbers(weight.size());
    for (double& each : numbers) each = static_cast<double>(random() % 2001) / 1e4 - 0.1;
    values[name] = Array::of(weight.shape(), numbers).as(weight.type());
  }
  return values;
}

bool hasStrides(const ModelGraph& model) {
  return std::ranges::any_of(model.ops(), [](const ModelOp* op) {
    return elementCount(op->attributeOr("strides", Shape())) > 1;
  });
}

/// `tolerance` is a share of the largest value, in 32 bits.
bool differByMoreThanRounding(const Array& a, const Array& b, double tolerance) {
  const std::vector<double> first = a.toVector<double>();
  const std::vector<double> second = b.toVector<double>();
  double largest = 0;
  for (const double each : first)
    largest = std::max(largest, std::isinf(each) ? 0 : std::abs(each));
  const double allowed =
      !isFloat(a.type()) ? 0 : largest * (sizeOf(a.type()) == 2 ? 1e-2 : tolerance);
  return !std::ranges::equal(first, second, [&](double x, double y) {
    return x == y || std::abs(x - y) <= allowed || (std::isnan(x) && std::isnan(y));
  });
}

}  // namespace

/// One length of some data.
class PaddingJudge::Case {
 public:
  Case(const Samples& samples, const Lengths& lengths, std::size_t index)
      : samples_(samples), lengths_(lengths), index_(index) {
    std::int64_t least = spans().longest() + 1;
    const std::int64_t longest = samples.longest()[index];
    for (std::int64_t sample = 0; sample < samples.count; ++sample) {
      const std::int64_t own = spans().lengthOf(sample);
      isPadded_ |= own < longest;
      if (own == 0) empty_ = sample;
      if (own == 0 || own >= least || std::ranges::count(lengths.own(sample), 0) > 0) continue;
      shortest_ = sample;
      least = own;
    }
  }

  bool isPadded() const { return isPadded_; }

  void requireNoEmptySample(const std::string& reason) const {
    require(!empty_, "sample {} of {} is empty, and {}; leave it out",
            samples_.numberOf(empty_.value_or(0)), length().place, reason);
  }

  /// Runs a batch of this size at the shortest sample's length, and again with padding.
  bool changesResults(Steps& steps, const Network& network, std::int64_t size,
                      bool isOwnLoss) const {
    const std::int64_t least = spans().lengthOf(shortest_);
    const auto place = [&] {
      return fmt::format("sample {} of {}, at its own length of {}", samples_.numberOf(shortest_),
                         length().place, least);
    };
    // A model that is told of padding may need some, for a sample that is shorter than a kernel.
    if ((length().guide.empty() || takes(network, least, size)) &&
        withContext(place, [&] { return changesAt(least, steps, network, size, isOwnLoss); }))
      return true;
    // Windows with a stride reach past the end only at some lengths, and all do at one past 2^n.
    if (!mayCut() || spans().longest() < 3 || !hasStrides(network.model().graph)) return false;
    const std::int64_t bound =
        std::min(spans().longest() - 2, std::max<std::int64_t>(2 * least, 64));
    const std::int64_t odd = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(bound)) + 1;
    return takes(network, odd, size) && changesAt(odd, steps, network, size, isOwnLoss);
  }

 private:
  /// A list of lengths would not suit samples that have been cut.
  bool mayCut() const { return length().guide.empty() || data::isMask(length().guide); }

  bool takes(const Network& network, std::int64_t own, std::int64_t size) const {
    Shape sizes = samples_.lengthsFor({&shortest_, 1});
    sizes[index_] = own;
    return !network.trial(samples_.withLengths(sizes), size)->refusal;
  }

  bool changesAt(std::int64_t own, Steps& steps, const Network& network, std::int64_t size,
                 bool isOwnLoss) const {
    std::vector<std::int64_t> chosen;
    if (own == spans().lengthOf(shortest_)) chosen.push_back(shortest_);
    for (std::int64_t i = 0; mayCut() && i < samples_.count && std::ssize(chosen) < size; ++i) {
      if (spans().lengthOf(i) >= own && std::ranges::count(chosen, i) == 0) chosen.push_back(i);
    }
    const Samples cut = cutTo(own, chosen);
    const Shape alone = cut.lengthsFor(chosen);
    Shape padded = alone;
    for (std::size_t i = 0; i < padded.size(); ++i) {
      if (i == index_ || samples_.lengths[i].sharesAxisWith(length()))
        padded[i] = std::clamp(spans().longest(), alone[i] + 1, 2 * alone[i] + 8);
    }
    const auto resultsAt = [&](const Shape& given) {
      const Shape sizes = lengths_.completed(given);
      const Arrays inputs = cut.gather({chosen, size, 1, std::nullopt, sizes});
      const StepRequest request{.network = network, .inputs = typesOf(inputs), .runsOnce = true};
      const std::vector<Array> outputs = steps.compile(steps.graphOf(request))->run(inputs);
      std::vector<Array> results;
      for (std::size_t output = 0; output < outputs.size() && !isOwnLoss; ++output) {
        for (std::int64_t i = 0; i < std::ssize(chosen); ++i) {
          Shape kept = cut.lengthsFor({&chosen[i], 1});
          kept[index_] = own;
          results.push_back(lengths_.sampleOf(network.outputs()[output], outputs[output], sizes, i,
                                              lengths_.completed(kept)));
        }
      }
      return isOwnLoss ? outputs : results;
    };
    // A mask adds terms to each sum, and a deep model magnifies what that does to the rounding.
    const double tolerance = length().guide.empty() ? 3e-5 : 1e-3;
    const std::vector<Array> wanted = resultsAt(alone);
    return !std::ranges::equal(wanted, resultsAt(padded), [&](const Array& a, const Array& b) {
      return !differByMoreThanRounding(a, b, tolerance);
    });
  }

  /// The chosen samples with only their first positions. The others are empty.
  Samples cutTo(std::int64_t kept, std::vector<std::int64_t> chosen) const {
    std::ranges::sort(chosen);
    Shape sizes(samples_.count);
    std::vector<std::int64_t> rows;
    for (const std::int64_t sample : chosen) {
      sizes[sample] = kept;
      for (std::int64_t i = 0; i < kept; ++i) rows.push_back(spans().startOf(sample) + i);
    }
    Samples cut = samples_;
    cut.lengths[index_].spans = data::Spans(sizes);
    for (data::Feed& feed : cut.feeds) {
      if (!feed.padding || feed.padding->index != index_) continue;
      feed.source = data::Source(feed.source.read(rows));
      feed.padding->sequences.spans = cut.lengths[index_].spans;
    }
    return cut;
  }

  const data::Length& length() const { return samples_.lengths[index_]; }
  const data::Spans& spans() const { return length().spans; }

  const Samples& samples_;
  const Lengths& lengths_;
  std::size_t index_;
  bool isPadded_ = false;
  /// Of those that have a position in each input and output.
  std::int64_t shortest_ = 0;
  std::optional<std::int64_t> empty_;
};

UnpaddedLengths PaddingJudge::judge(const Network& network, const Dataset& data,
                                    const Samples& samples, const Batching& batching,
                                    const Lengths& lengths, bool isOwnLoss,
                                    const std::string& lossesFault) {
  UnpaddedLengths unpadded;
  for (std::size_t index = 0; index < samples.lengths.size(); ++index) {
    const data::Length& length = samples.lengths[index];
    const Case each(samples, lengths, index);
    if (!each.isPadded()) continue;
    const bool isTold = !length.guide.empty();
    if (length.fixed) {
      require(lossesFault.empty(), "the model takes '{}' only at a length of {}, and {}",
              length.input, *length.fixed, lossesFault);
      if (!isTold) {
        warn(fmt::format(
            "the model takes '{}' only at a length of {}, and has no mask for it, so it sees the "
            "padding of shorter samples",
            length.input, *length.fixed));
      }
      continue;
    }

    const auto changesResults = [&] {
      const std::tuple key(network.outputs(), length.input, length.guide);
      if (!changes_.contains(key)) {
        const Model& model = network.model();
        const Network trial = Network(model, network.outputs(), Mode::Inference)
                                  .specialisedFor(data)
                                  .withConstants(standInsForZeros(model));
        const bool takesFewer = batching.microBatchSize() > samplesTried &&
                                !samples.declaredBatch &&
                                !network.trial(samples, samplesTried)->refusal;
        changes_[key] = each.changesResults(
            steps_, trial, takesFewer ? samplesTried : batching.microBatchSize(), isOwnLoss);
      }
      return changes_.at(key);
    };
    std::string reason;
    if (!lossesFault.empty()) {
      reason = lossesFault;
    } else if (lengths.isJoined(index)) {
      reason = fmt::format("the model joins '{}' to another sequence", length.input);
    } else if (isOwnLoss && changesResults()) {
      reason = fmt::format("the model's own loss would count the padding of '{}'", length.input);
    } else if (!isTold && (network.usesBatchStatistics() || changesResults())) {
      reason =
          fmt::format("the model has no mask for '{}', and padding would change {}", length.input,
                      network.usesBatchStatistics() ? "its batch norm" : "its results");
    } else if (isTold && changesResults()) {
      warn(
          fmt::format("the model's results change with the padding of '{}', though it is given "
                      "'{}'; check that all its layers read that, and as {}",
                      length.input, length.guide,
                      data::isMask(length.guide)
                          ? "a mask that is 1 at each position, or for a key_padding_mask, 0"
                          : "the length of each sample"));
    }
    if (reason.empty()) continue;
    each.requireNoEmptySample(reason);
    unpadded.indices.insert(index);
    unpadded.reason = reason;
  }
  return unpadded;
}

void PaddingJudge::warn(const std::string& message) {
  if (warnings_.insert(message).second) logAt(LogLevel::Warning, "{}", printable(message));
}

}  // namespace abele::train
