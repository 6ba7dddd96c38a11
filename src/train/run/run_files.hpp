#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "abele/run_options.hpp"
#include "core/files.hpp"
#include "core/used_files.hpp"

namespace abele::train {

/// The one that the options name, or else the one beside their model. Empty if there is neither.
std::string checkpointOf(const RunOptions& options);

/// Checks the files that a run will write, and keeps other runs off them while it lives.
class RunFiles {
 public:
  /// Only data that `isWhole` gets a checkpoint.
  RunFiles(const RunOptions& options, bool isWhole, UsedFiles& used);

  /// For what may end the process, which then leaves no lock's file behind.
  void whileUnclaimed(const std::function<void()>& work);

 private:
  /// By path.
  std::map<std::string, std::shared_ptr<LockedFile>> claims_;
};

}  // namespace abele::train
