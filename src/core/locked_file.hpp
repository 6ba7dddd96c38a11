#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>

namespace abele {

/// A file that exists for as long as this holds its lock. The lock ends with the process, and no
/// forked child shares it. So a file that is not locked was left by a kill.
class LockedFile {
 public:
  /// `flags` are open(2)'s for creating it. Null if it is locked already. Errors name `purpose`.
  static std::unique_ptr<LockedFile> take(const std::filesystem::path& path, int flags,
                                          const std::string& purpose);
  LockedFile(const LockedFile&) = delete;
  LockedFile& operator=(const LockedFile&) = delete;
  ~LockedFile();

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return descriptor_; }

 private:
  LockedFile(const std::filesystem::path& path, int flags, const std::string& purpose);

  /// Whether the path still leads to the file that is open.
  bool isInPlace() const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  pid_t owner_;
  bool isHeld_ = false;
};

}  // namespace abele
