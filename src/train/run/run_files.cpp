#include "train/run/run_files.hpp"

#include <climits>
#include <filesystem>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "train/run/held_signals.hpp"

namespace abele::train {

std::string checkpointOf(const RunOptions& options) {
  if (!options.checkpoint.empty()) return options.checkpoint;
  if (options.out.empty() || isStream(options.out)) return {};
  const std::string suffix = ".resume";
  std::filesystem::path path = options.out;
  // This leaves room for the number of one that is set aside.
  if (path.filename().string().size() + suffix.size() + 8 > NAME_MAX)
    path.replace_filename(fmt::format("{:016x}", hash_value(path.filename())));
  return path.string() + suffix;
}

RunFiles::RunFiles(const RunOptions& options, bool isWhole, UsedFiles& used) {
  if (rank() != 0) return;  // It writes nothing.
  const HeldSignals held;   // One would leave the files that try each folder.
  const auto check = [&](const std::string& name, const std::string& path,
                         UsedFiles::Content content = UsedFiles::Content::Other) {
    if (path.empty()) return;
    used.addOutput(name, path, content);
    requireWritable(path);
    paths_.push_back(path);
  };
  check("the model", options.out, UsedFiles::Content::Model);
  if (isWhole) check("the checkpoint", checkpointOf(options));
  check("the log", options.log);
  requireNoCheckpoint(options);
}

void RunFiles::claim() {
  for (const std::string& path : paths_) claims_.push_back(claimFile(path));
}

void requireNoCheckpoint(const RunOptions& options) {
  require(options.resume || rank() != 0 || !std::filesystem::exists(options.checkpoint),
          "the checkpoint '{}' exists; resume from it, or remove it to start again",
          options.checkpoint);
}

}  // namespace abele::train
