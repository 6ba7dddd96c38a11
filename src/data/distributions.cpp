#include "data/distributions.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "core/wording.hpp"
#include "data/tables/targets.hpp"

namespace abele::data {

Distributions::Distributions(const Source& labels, std::int64_t samples, std::int64_t classes,
                             std::int64_t after) {
  // Probabilities may have been saved in 16 bits, or with two decimals.
  const double tolerance = std::clamp(0.005 * static_cast<double>(classes), 0.02, 0.05) + 1e-4;
  constexpr std::int64_t blockSize = 1 << 16;
  const std::int64_t width = elementCount(labels.shape()) / samples;
  if (width == 0) return;
  const std::int64_t step = ceilDiv(blockSize, width);
  for (std::int64_t begin = 0; begin < samples; begin += step) {
    const std::vector<double> block =
        labels.read(axisRange(begin, std::min(begin + step, samples)), labels.rowCount() / samples)
            .toVector<double>();
    for (std::int64_t row = 0; row < std::ssize(block) / classes; ++row) {
      const std::int64_t first = row / after * classes * after + row % after;
      const auto at = [&](std::int64_t each) { return block[first + each * after]; };
      std::int64_t best = 0;
      double sum = 0;
      for (std::int64_t each = 0; each < classes && flaw.empty(); ++each) {
        if (!(at(each) >= 0)) flaw = fmt::format("has the probability {:.6g}", at(each));
        if (at(each) > at(best)) best = each;
        areOneHot &= at(each) == 0 || at(each) == 1;
        sum += at(each);
      }
      if (flaw.empty() && std::abs(sum - 1) > tolerance)
        flaw = fmt::format("has probabilities that sum to {:.6g}", sum);
      if (!flaw.empty()) {
        flawedSample = begin + first / width;
        return;
      }
      likeliest.push_back(best);
    }
  }
}

void Distributions::requireSound(const std::string& place, std::int64_t number) const {
  require(flaw.empty(),
          "{} has a number for each class, so cross-entropy needs probabilities that sum to 1, but "
          "sample {} {}; for labels that each say yes or no, use the loss binary-cross-entropy, "
          "and for quantities mse",
          place, number, flaw);
}

std::optional<std::vector<std::int64_t>> likeliestClasses(const Source& labels,
                                                          std::int64_t samples) {
  if (labels.rowCount() != samples || elementCount(labels.shape()) <= samples) return std::nullopt;
  Distributions rows(labels, samples, elementCount(labels.shape()) / samples);
  return rows.flaw.empty() ? std::optional(std::move(rows.likeliest)) : std::nullopt;
}

std::optional<std::vector<std::int64_t>> likeliestTargets(const Dataset::Contents& contents) {
  const Table& table = *contents.table;
  const std::vector<std::string>& targets = contents.options.targets;
  const auto isText = [&](const std::string& name) {
    return table.columns()[table.column(name, targetReason)].isText();
  };
  if (targets.size() < 2 || std::ranges::any_of(targets, isText)) return std::nullopt;
  const Source labels = contents.selected(Source(targetValues(table, targets)));
  return likeliestClasses(labels, labels.rowCount());
}

Source withColumnsFor(const std::vector<std::string>& classes, const Source& labels,
                      const std::vector<std::string>& names, const std::string& description) {
  const Array given = labels.whole();
  const Array ordered(given.type(), {labels.rowCount(), std::ssize(classes)});
  const std::size_t size = sizeOf(given.type());
  for (std::size_t from = 0; from < names.size(); ++from) {
    const std::size_t to = std::ranges::find(classes, names[from]) - classes.begin();
    require(to < classes.size(),
            "{} has the class {}, and the model knows only {}; --classes trains a new head",
            description, cited(names[from]), cited(classes));
    for (std::int64_t row = 0; row < labels.rowCount(); ++row) {
      std::copy_n(given.bytes() + (row * names.size() + from) * size, size,
                  ordered.bytes() + (row * classes.size() + to) * size);
    }
  }
  return Source(ordered);
}

}  // namespace abele::data
