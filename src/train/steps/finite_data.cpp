#include "train/steps/finite_data.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/shape.hpp"
#include "core/wording.hpp"
#include "train/steps/divergence.hpp"
#include "train/steps/tolerance.hpp"

namespace abele::train {
namespace {

/// Going through this many bytes of a file takes about a second.
constexpr double mostScannedBytes = 1 << 30;

struct OddRow {
  std::int64_t row;
  Finiteness kind;

  std::string_view name() const { return kind == Finiteness::NaN ? "a NaN" : "an infinity"; }
};

/// The first that holds worse than `tolerated`, of an array that is taken as so many rows.
std::optional<OddRow> findOddRow(const Array& array, std::int64_t rows, Finiteness tolerated) {
  if (finitenessOf(array) <= tolerated) return std::nullopt;
  const Array table = array.reshaped({rows, array.size() / rows});
  for (std::int64_t row = 0;; ++row) {
    if (const Finiteness kind = finitenessOf(table.rows(row, row + 1)); kind > tolerated)
      return OddRow{row, kind};
  }
}

bool mayHoldOddValues(const data::Source& source) {
  return source.isStored() && isFloat(source.type()) && elementCount(source.shape()) > 0;
}

std::optional<OddRow> findOddRow(const data::Source& source, Finiteness tolerated) {
  if (!mayHoldOddValues(source) || tolerated == Finiteness::NaN) return std::nullopt;
  const std::int64_t rows = source.rowCount();
  const std::int64_t step = ceilDiv(1 << 16, elementCount(source.shape()) / rows);
  for (std::int64_t begin = 0; begin < rows; begin += step) {
    const Axes block = axisRange(begin, std::min(begin + step, rows));
    if (const auto odd = findOddRow(source.read(block), std::ssize(block), tolerated))
      return OddRow{begin + odd->row, odd->kind};
  }
  return std::nullopt;
}

std::int64_t rowsPerSample(const data::Feed& feed, const data::Samples& samples) {
  return feed.axis ? feed.source.rowCount() / samples.count : feed.source.rowCount();
}

/// `odd` is a row of the feed's source.
std::string describeOddRow(const data::Feed& feed, const data::Samples& samples,
                           const OddRow& odd) {
  const std::int64_t sample = feed.padding ? feed.padding->sequences.spans.sampleOf(odd.row)
                                           : odd.row / rowsPerSample(feed, samples);
  return fmt::format("{} has {} in {} {}", feed.place, odd.name(), feed.axis ? "sample" : "row",
                     feed.axis ? samples.numberOf(sample) : odd.row);
}

[[noreturn]] void refuseOddRow(const data::Feed& feed, const data::Samples& samples,
                               const OddRow& odd) {
  fail<DataNotFinite>(
      "{}, which the model's input '{}' cannot take; fill the value in, or leave the sample out",
      describeOddRow(feed, samples, odd), feed.name);
}

data::Source checkedAsRead(const data::Feed& feed, const data::Samples& samples,
                           Finiteness tolerated) {
  const auto reader = [=](data::Indices rows, std::optional<data::Draw> draw) {
    Array array = feed.source.read(rows, 1, draw);
    if (const auto odd = findOddRow(array, std::ssize(rows), tolerated))
      refuseOddRow(feed, samples, {rows[odd->row], odd->kind});
    return array;
  };
  return {feed.source.type(), feed.source.shape(), reader, feed.source.memoryHeld()};
}

Array withZerosForOddValues(const Array& array) {
  if (finitenessOf(array) == Finiteness::Finite) return array;
  const Array values = array.as(DataType::DOUBLE).clone();
  std::ranges::replace_if(
      std::span(values.data<double>(), values.size()),
      [](double value) { return !std::isfinite(value); }, 0);
  return values.as(array.type());
}

/// A clause that names the first, if there is one.
std::string emptySampleAmong(data::Indices listed, const data::Samples& samples) {
  for (const data::Length& length : samples.lengths) {
    for (const std::int64_t sample : listed) {
      if (length.spans.lengthOf(sample) == 0)
        return fmt::format("sample {} of {} is empty", samples.numberOf(sample), length.place);
    }
  }
  return "";
}

}  // namespace

void requireFiniteInputs(const Network& network, bool trains, data::Samples& samples) {
  for (data::Feed& feed : samples.feeds) {
    const data::Source& source = feed.source;
    if (!mayHoldOddValues(source)) continue;
    const double bytes = static_cast<double>(elementCount(source.shape())) * sizeOf(source.type());
    if (source.memoryHeld() == 0 && bytes > mostScannedBytes) {
      feed.source = checkedAsRead(feed, samples, toleranceOf(network, feed.name, trains));
    } else if (findOddRow(source, Finiteness::Finite)) {
      if (const auto odd = findOddRow(source, toleranceOf(network, feed.name, trains)))
        refuseOddRow(feed, samples, *odd);
    }
  }
}

void requireFiniteLabels(const Array& labels, std::int64_t samples, const std::string& place,
                         const std::function<std::int64_t(std::int64_t)>& numberOf) {
  if (const auto odd = findOddRow(labels, samples, Finiteness::Finite))
    fail<DataNotFinite>("{} has {} in sample {}, and labels must be finite", place, odd->name(),
                        numberOf(odd->row));
}

void blameInputs(Steps& steps, const StepRequest& request, const data::Samples& samples,
                 const data::Batch& batch, Arrays inputs) {
  const data::Feed* suspect = nullptr;
  OddRow worst{0, Finiteness::Finite};
  for (const data::Feed& feed : samples.feeds) {
    if (finitenessOf(inputs.at(feed.name)) == Finiteness::Finite) continue;
    inputs[feed.name] = withZerosForOddValues(inputs.at(feed.name));
    const std::int64_t rows = feed.padding ? 1 : rowsPerSample(feed, samples);
    for (const std::int64_t each : feed.padding
                                       ? feed.padding->sequences.spans.rowsOf(batch.samples)
                                       : Shape(batch.samples.begin(), batch.samples.end())) {
      const std::int64_t sample = feed.axis ? each : 0;
      if (const auto odd = findOddRow(feed.source.read({&sample, 1}, rows), rows, worst.kind)) {
        suspect = &feed;
        worst = {sample * rows + odd->row, odd->kind};
      }
    }
  }
  if (suspect != nullptr &&
      findCulprit(steps, request, batch, inputs, /*backward=*/false).clause.empty())
    refuseOddRow(*suspect, samples, worst);
}

void blameEmptySample(const data::Samples& samples, const data::Batch& batch) {
  if (const std::string empty = emptySampleAmong(batch.samples, samples); !empty.empty())
    fail<DataNotFinite>("the loss is not finite, and {}; leave it out", empty);
}

void warnOfSpoiltOutputs(const data::Samples& samples, const Arrays& outputs) {
  const auto spoilt = std::ranges::find_if(
      outputs, [](const auto& output) { return finitenessOf(output.second) == Finiteness::NaN; });
  if (spoilt == outputs.end()) return;
  if (const std::string empty = emptySampleAmong(axisRange(0, samples.count), samples);
      !empty.empty()) {
    logAt(LogLevel::Warning, "{}, and the output {} holds NaN", printable(empty),
          cited(spoilt->first));
    return;
  }
  // A NaN is the likelier cause.
  for (const Finiteness tolerated : {Finiteness::Infinite, Finiteness::Finite}) {
    for (const data::Feed& feed : samples.feeds) {
      if (const auto odd = findOddRow(feed.source, tolerated)) {
        logAt(LogLevel::Warning, "{}, and the output {} holds NaN",
              printable(describeOddRow(feed, samples, *odd)), cited(spoilt->first));
        return;
      }
    }
  }
}

}  // namespace abele::train
