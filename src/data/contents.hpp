#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "abele/dataset.hpp"
#include "data/ragged.hpp"

namespace abele {

namespace data {
class Splits;
class Table;
struct PictureFolder;

inline const std::string labelsArray = "labels";
}  // namespace data

/// All but the selection is of all samples.
struct Dataset::Contents {
  std::string description;
  DataOptions options;
  /// The absolute paths that were read, but for those of a folder's pictures.
  std::vector<std::string> files = {};

  std::map<std::string, data::Source> sources;
  /// No name is both here and among the sources.
  std::map<std::string, data::Ragged> ragged;
  /// The sources that were given as lists, and whose samples had one shape.
  std::set<std::string> listed;
  /// For an array of a type that cannot be read, the error that using it gives.
  std::map<std::string, std::string> refusals;
  std::vector<std::string> classNames;
  /// Whether an array of bytes is pictures even if no option or model says so.
  bool holdsPixels = false;
  /// Whether a split takes labels that are probabilities for their likeliest class.
  bool splitsByLikeliest = true;

  /// A Preprocessor turns these into sources.
  std::shared_ptr<const data::Table> table;
  std::shared_ptr<const data::PictureFolder> folder;
  /// Of a folder that holds splits. All else here is of the first of them.
  std::shared_ptr<const data::Splits> splits;

  /// Of a subset: its samples, among all.
  std::optional<std::vector<std::int64_t>> selection;
  /// How many those were. Preparing data changes which array is the largest, and must not change
  /// this.
  std::int64_t selectedFrom = 0;

  bool has(const std::string& name) const {
    return sources.contains(name) || ragged.contains(name);
  }
  void erase(const std::string& name);
  /// All the elements of an array, ragged or not.
  data::Source& valuesOf(const std::string& name);

  void select(std::vector<std::int64_t> samples);
  /// The number of all samples.
  std::int64_t total() const;
  /// The selected samples, among all.
  std::vector<std::int64_t> samples() const;
  /// Whether the source has rows for each sample.
  bool divides(const data::Source& source) const;
  /// The selected part of a source. One that does not divide stays whole.
  data::Source selected(const data::Source& source) const;
  data::Ragged selected(const data::Ragged& array) const {
    return selection ? array.select(*selection) : array;
  }
};

}  // namespace abele
