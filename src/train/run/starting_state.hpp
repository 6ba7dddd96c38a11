#pragma once

#include <memory>
#include <set>
#include <string>

#include "data/file.hpp"
#include "train/steps/steps.hpp"

namespace abele::train {

/// The state that a run has started from. It lies in a file that has no name, so that the weights
/// are in memory once.
class StartingState {
 public:
  explicit StartingState(const Steps& steps);

  /// False if there was no room for the file.
  bool isWhole() const { return file_ != nullptr; }
  void restore() const;

 private:
  const Steps& steps_;
  std::shared_ptr<data::File> file_;
  /// These are not in the file. An optimizer's state starts so.
  std::set<std::string> zeros_;
};

}  // namespace abele::train
