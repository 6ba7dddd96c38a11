#include "train/run/run_files.hpp"

#include <climits>
#include <filesystem>

#include "abele/ranks.hpp"
#include "core/error.hpp"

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
  const auto claim = [&](const std::string& name, const std::string& path,
                         UsedFiles::Content content = UsedFiles::Content::Other) {
    if (path.empty()) return;
    used.addOutput(name, path, content);
    claims_[path] = claimFile(path);
    requireWritable(path);
  };
  claim("the model", options.out, UsedFiles::Content::Model);
  if (isWhole) claim("the checkpoint", checkpointOf(options));
  claim("the log", options.log);
  require(options.resume || !std::filesystem::exists(options.checkpoint),
          "the checkpoint '{}' exists; resume from it, or remove it to start again",
          options.checkpoint);
}

void RunFiles::whileUnclaimed(const std::function<void()>& work) {
  for (auto& [path, claim] : claims_) claim.reset();
  work();
  for (auto& [path, claim] : claims_) claim = claimFile(path);
}

}  // namespace abele::train
