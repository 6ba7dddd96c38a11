#include "core/used_files.hpp"

#include <algorithm>
#include <filesystem>

#include "core/error.hpp"
#include "core/files.hpp"

namespace abele {
namespace {

bool isSameFile(const std::string& one, const std::string& other) {
  std::error_code missing;
  return std::filesystem::equivalent(one, other, missing);
}

/// Empty for a path that leads nowhere. Writing will say what is wrong with it.
std::string targetOf(const std::string& path) try {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(writableTarget(path), ignored);
} catch (const Error&) {
  return {};
}

}  // namespace

void UsedFiles::addInput(const std::string& path, const std::string& note) {
  if (!path.empty()) inputs_.try_emplace(std::filesystem::absolute(path), note);
}

void UsedFiles::addResumed(const std::string& name, const std::string& path) {
  outputs_.emplace(std::filesystem::canonical(path), name);
}

std::string UsedFiles::inputAt(const std::string& path, Content content) const {
  const auto described = [](const std::string& input, const std::string& note = "") {
    std::error_code ignored;
    return fmt::format("'{}', which is an input{}{}",
                       std::filesystem::proximate(input, ignored).string(),
                       note.empty() ? "" : ": ", note);
  };
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return {};
  if (content != Content::Model && isSameFile(path, model_)) return described(model_);
  for (const auto& [input, note] : inputs_) {
    if (isSameFile(path, input)) return described(input, note);
  }
  for (const auto& [folder, inputs] : found_) {
    for (const std::string& input : *inputs) {
      if (isSameFile(path, input)) return described(input);
    }
  }
  return {};
}

void UsedFiles::addOutput(const std::string& name, const std::string& path, Content content) {
  const std::string input = inputAt(path, content);
  require(input.empty(), "{} would overwrite {}", name, input);
  if (isStream(path)) return;
  const std::string target = targetOf(path);
  for (const auto& [output, itsName] : outputs_) {
    require(itsName == name || (output != target && !isSameFile(output, target)),
            "{} and {} are both '{}'", itsName, name, path);
  }
  if (!target.empty()) outputs_.emplace(target, name);
}

bool UsedFiles::contains(const std::string& path) const {
  return !inputAt(path, Content::Other).empty() ||
         std::ranges::any_of(outputs_,
                             [&](const auto& each) { return isSameFile(path, each.first); });
}

}  // namespace abele
