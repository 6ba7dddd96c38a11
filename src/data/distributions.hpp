// Labels that give each class a probability: one-hot labels, and soft ones.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/contents.hpp"

namespace abele::data {

struct Distributions {
  /// Reads `labels` as [samples, ..., classes, after], a block at a time. Each sample has the same
  /// number of the source's rows.
  Distributions(const Source& labels, std::int64_t samples, std::int64_t classes,
                std::int64_t after = 1);

  /// Throws if there is a flaw. `number` is what errors call its sample.
  void requireSound(const std::string& place, std::int64_t number) const;

  /// The likeliest class of each, and the first of equals.
  std::vector<std::int64_t> likeliest;
  bool areOneHot = true;
  /// Why some row is no distribution, and whose it is. Reading stops there.
  std::string flaw;
  std::int64_t flawedSample = 0;
};

/// The likeliest class of each sample, if the labels are a distribution for each.
std::optional<std::vector<std::int64_t>> likeliestClasses(const Source& labels,
                                                          std::int64_t samples);

/// The same for the samples of a table, if its targets are such columns.
std::optional<std::vector<std::int64_t>> likeliestTargets(const Dataset::Contents& contents);

/// For labels with a column for each of `names`: the same with a column for each of `classes`.
Source withColumnsFor(const std::vector<std::string>& classes, const Source& labels,
                      const std::vector<std::string>& names, const std::string& description);

}  // namespace abele::data
