#pragma once

#include <cstdio>
#include <memory>
#include <set>
#include <string>

#include "train/steps/steps.hpp"

namespace abele::train {

/// The state that a run has started from. It lies in a file that has no name, so that the weights
/// are in memory once.
class StartingState {
 public:
  explicit StartingState(const Steps& steps);

  /// False if there was no room for the file.
  bool isWhole() const { return isWhole_; }
  void restore() const;

 private:
  const Steps& steps_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  /// These are not in the file. An optimizer's state starts so.
  std::set<std::string> zeros_;
  bool isWhole_ = file_ != nullptr;
};

}  // namespace abele::train
