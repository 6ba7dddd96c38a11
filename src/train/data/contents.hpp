#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abele/dataset.hpp"
#include "train/data/source.hpp"

namespace abele {

namespace train {
inline const std::string labelsArray = "labels";
}

struct Dataset::Contents {
  std::string description;
  DataOptions options;

  /// These hold all samples, whatever is selected.
  std::map<std::string, train::Source> sources;
  std::vector<std::string> classNames;

  /// Of a subset: its samples, among all.
  std::optional<std::vector<std::int64_t>> selection;

  /// The number of all samples.
  std::int64_t total() const;
  /// The selected part of a source. One that has no rows for each sample stays whole.
  train::Source selected(const train::Source& source) const;
};

}  // namespace abele
