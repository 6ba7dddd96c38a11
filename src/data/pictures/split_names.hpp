#pragma once

#include <optional>
#include <string>

namespace abele::data {

/// A folder named "eval" is for testing, unless another is.
enum class Split { Training, Validation, Test, Eval, Unlabelled };

struct SplitName {
  Split split;
  /// The words that say something else: "seg" in "seg_train", and none in "TrainingSet2017".
  std::string rest;
};

/// Absent unless a word of the folder's name is one for a split.
std::optional<SplitName> parseSplitName(const std::string& name);

}  // namespace abele::data
