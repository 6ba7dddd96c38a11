#pragma once

#include <memory>
#include <string>
#include <vector>

#include "abele/run_options.hpp"
#include "core/files.hpp"
#include "core/used_files.hpp"

namespace abele::train {

/// The one that the options name, or else the one beside their model. Empty if there is neither.
std::string checkpointOf(const RunOptions& options);

/// The files that a run will write.
class RunFiles {
 public:
  /// Checks them. Only data that `isWhole` gets a checkpoint.
  RunFiles(const RunOptions& options, bool isWhole, UsedFiles& used);

  /// Keeps other runs off them. A signal that ends the process meanwhile leaves the locks' files.
  void claim();
  void release() { claims_.clear(); }

 private:
  std::vector<std::string> paths_;
  std::vector<std::shared_ptr<LockedFile>> claims_;
};

/// Throws if the run would replace a checkpoint that it was not asked to resume from.
void requireNoCheckpoint(const RunOptions& options);

}  // namespace abele::train
