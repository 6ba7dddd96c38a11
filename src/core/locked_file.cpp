#include "core/locked_file.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <set>

#include "core/files.hpp"
#include "core/forks.hpp"

namespace abele {
namespace {

/// A child that kept these would keep the locks after its parent's death.
std::set<int>& openLocks() {
  static std::set<int> descriptors;
  return descriptors;
}

const int closingInChildren = ::pthread_atfork(nullptr, nullptr, [] {
  for (const int descriptor : openLocks()) ::close(descriptor);
  openLocks().clear();
});

}  // namespace

LockedFile::LockedFile(const std::filesystem::path& path, int flags, const std::string& purpose)
    : path_(path), owner_(::getpid()) {
  const auto alone = holdOffForks();
  descriptor_ = ::open(path.c_str(), flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0666);
  requireSuccess(descriptor_ >= 0, "write", purpose);
  openLocks().insert(descriptor_);
}

std::unique_ptr<LockedFile> LockedFile::take(const std::filesystem::path& path, int flags,
                                             const std::string& purpose) {
  for (;;) {
    std::unique_ptr<LockedFile> file(new LockedFile(path, flags, purpose));
    // Any other failure means a file system that has no locks, where the work must still go on.
    if (::flock(file->descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return nullptr;
    // Its last holder may have removed it since it was opened.
    file->isHeld_ = file->isInPlace();
    if (file->isHeld_) return file;
  }
}

LockedFile::~LockedFile() {
  if (::getpid() != owner_) return;
  if (isHeld_ && isInPlace()) ::unlink(path_.c_str());
  const auto alone = holdOffForks();
  openLocks().erase(descriptor_);
  ::close(descriptor_);
}

bool LockedFile::isInPlace() const {
  struct stat named{};
  struct stat opened{};
  if (::lstat(path_.c_str(), &named) != 0) return errno != ENOENT;
  return ::fstat(descriptor_, &opened) != 0 ||
         (named.st_dev == opened.st_dev && named.st_ino == opened.st_ino);
}

}  // namespace abele
