#include "train/run/spares.hpp"

#include <filesystem>

#include "core/error.hpp"
#include "train/run/checkpoint.hpp"

namespace abele::train {
namespace {

constexpr int mostLookedAt = 100;
constexpr double secondsWorthKeeping = 60;

bool isTaken(const std::string& path) {
  std::error_code ignored;
  return exists(std::filesystem::symlink_status(path, ignored));
}

bool isWorthKeeping(const std::string& checkpoint) try {
  return secondsInCheckpoint(checkpoint) > secondsWorthKeeping;
} catch (const Error&) {
  return true;  // It may be anything of the user's.
}

}  // namespace

std::vector<std::string> sparesAt(const std::string& path) {
  std::vector<std::string> found;
  for (int n = 0; n < mostLookedAt; ++n) {
    std::string name = n == 0 ? path : fmt::format("{}.{}", path, n);
    if (isTaken(name)) found.push_back(std::move(name));
  }
  return found;
}

std::string setAside(const std::string& path) {
  if (!isTaken(path) || !isWorthKeeping(path)) return {};
  for (int n = 1;; ++n) {
    std::string aside = fmt::format("{}.{}", path, n);
    if (isTaken(aside)) continue;
    std::filesystem::rename(path, aside);
    return aside;
  }
}

}  // namespace abele::train
