#include "train/run/rescue.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "core/error.hpp"

namespace abele::train {

std::string writeElsewhere(const std::string& path,
                           const std::function<void(const std::string&)>& write) {
  namespace fs = std::filesystem;
  constexpr std::size_t longestPart = 64;
  const std::string stem = fs::path(path).stem().string().substr(0, longestPart);
  const std::string extension = fs::path(path).extension().string().substr(0, longestPart);
  std::error_code ignored;
  const char* home = std::getenv("HOME");
  for (const fs::path& folder : {fs::current_path(ignored), fs::temp_directory_path(ignored),
                                 fs::path(home != nullptr ? home : "")}) {
    if (folder.empty()) continue;
    // Only its owner can read this file, since the folder may be shared.
    std::string other = folder / fmt::format("{}-rescued-XXXXXX{}", stem, extension);
    const int descriptor = ::mkstemps(other.data(), static_cast<int>(extension.size()));
    if (descriptor < 0) continue;
    ::close(descriptor);
    try {
      write(other);
      return other;
    } catch (const Error&) {
      fs::remove(other, ignored);
    }
  }
  return {};
}

}  // namespace abele::train
