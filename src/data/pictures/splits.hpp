// A folder that holds the splits of a data set, such as train, val and test.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "abele/dataset.hpp"
#include "data/pictures/split_names.hpp"

namespace abele::data {

enum class Purpose { Training, Validation, Evaluation, Prediction };

/// Lists a split only when it is wanted. Any thread may use it.
class Splits {
 public:
  using Folders = std::map<Split, std::vector<std::string>>;

  /// Null unless the folders in `path` are splits, and not classes.
  static std::shared_ptr<const Splits> in(const std::string& path, const DataOptions& options);
  /// For folders that are classes. Null unless each holds only splits, as in cat/train.
  static std::shared_ptr<const Splits> inClasses(const std::string& path,
                                                 const DataOptions& options);
  Splits(std::string path, DataOptions options, Folders folders, bool areInClasses);

  bool has(Split split) const { return folders_.contains(split); }
  /// The one for training, if there is one.
  Dataset first() const;
  /// Says which it takes, the first time.
  Dataset take(Purpose purpose) const;

 private:
  Split choose(Purpose purpose) const;
  const std::string& folderOf(Split split) const;
  const Dataset& listed(Split split) const;
  Dataset fromClasses(Split split) const;

  std::string path_;
  DataOptions options_;
  Folders folders_;
  bool areInClasses_;
  mutable std::mutex mutex_;
  mutable std::map<Split, Dataset> listed_;
  mutable std::map<Purpose, Dataset> taken_;
};

/// The split that suits the purpose. Data that has no splits, such as a subset, is itself.
Dataset partFor(const Dataset& data, Purpose purpose);
/// As partFor of Dataset::load, but it lists no other split that has its own folder.
Dataset loadFor(Purpose purpose, const std::string& path, const DataOptions& options);
/// What a run validates on if it is told nothing else. That is never the split for testing.
std::optional<Dataset> ownValidation(const Dataset& data);

}  // namespace abele::data
