#include "core/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <random>
#include <system_error>

#include "core/error.hpp"
#include "core/locked_file.hpp"

namespace abele {
namespace {

namespace fs = std::filesystem;

constexpr const char* claimSuffix = "lock";

void refuseUnless(bool succeeded, std::string_view verb, const std::string& path, int cause) {
  if (!succeeded) fail("cannot {} '{}': {}", verb, path, std::generic_category().message(cause));
}

fs::file_status statusOf(const fs::path& path) {
  std::error_code ignored;  // Whatever is wrong with the path, opening it will say.
  return fs::status(path, ignored);
}

/// Hugging Face's cache names a file there by the hash of its contents, and revisions share it.
bool isCachedBlob(const fs::path& file) {
  return file.parent_path().filename() == "blobs" &&
         fs::is_directory(statusOf(file.parent_path() / "../snapshots"));
}

/// How the names of a file's replacements and of its lock start. Its own name may be too long to
/// add to.
std::string companionStem(const fs::path& target) {
  return fmt::format(".abele-{:016x}-", fs::hash_value(target.filename()));
}

void removeAbandonedCompanions(const fs::path& target) {
  const std::string stem = companionStem(target);
  std::error_code error;
  for (fs::directory_iterator entry(target.parent_path(), error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    // To try a claim's lock would make it look taken. The next claim removes that file.
    if (!name.starts_with(stem) || name == stem + claimSuffix) continue;
    try {
      LockedFile::take(entry->path(), 0, name);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what stays behind only takes room.
    }
  }
}

/// Until this is done, a power cut could undo a rename in the folder.
void syncFolder(const fs::path& folder, const std::string& path) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const int cause = descriptor >= 0 && ::fsync(descriptor) == 0 ? 0 : errno;
  if (descriptor >= 0) ::close(descriptor);
  // A folder may be for writing only, and some file systems cannot sync one.
  refuseUnless(cause == 0 || cause == EACCES || cause == EINVAL || cause == ENOTSUP, "write", path,
               cause);
}

/// A new file beside the one at `path`, removed unless it has taken that file's place.
class Replacement {
 public:
  explicit Replacement(const std::string& path) : path_(path), target_(writableTarget(path)) {
    removeAbandonedCompanions(target_);
    while (!temporary_) {
      const auto name = fmt::format("{}{:08x}", companionStem(target_), std::random_device()());
      temporary_ = LockedFile::take(target_.parent_path() / name, O_CREAT | O_EXCL, path);
    }
  }

  std::ofstream open() const {
    if (const fs::file_status old = statusOf(target_); fs::exists(old)) {
      std::error_code ignored;  // Some file systems have no permissions to keep.
      fs::permissions(temporary_->path(), old.permissions(), ignored);
    }
    return std::ofstream(temporary_->path(), std::ios::binary);
  }

  void commit() const {
    requireSuccess(::fsync(temporary_->descriptor()) == 0, "write", path_);
    requireSuccess(::rename(temporary_->path().c_str(), target_.c_str()) == 0, "write", path_);
    syncFolder(target_.parent_path(), path_);
  }

 private:
  std::string path_;
  fs::path target_;
  std::unique_ptr<LockedFile> temporary_;
};

void writeAndClose(std::ofstream stream, const std::string& path,
                   const std::function<void(std::ostream&)>& write) {
  requireSuccess(stream.is_open(), "write", path);
  write(stream);
  stream.close();
  requireSuccess(stream.good(), "write", path);
}

}  // namespace

void requireSuccess(bool succeeded, std::string_view verb, const std::string& path) {
  refuseUnless(succeeded, verb, path, errno);
}

std::ifstream openFile(const std::string& path) {
  refuseUnless(!fs::is_directory(statusOf(path)), "read", path, EISDIR);
  std::ifstream stream(path, std::ios::binary);
  requireSuccess(stream.is_open(), "read", path);
  return stream;
}

std::string readFile(const std::string& path) {
  std::ifstream stream = openFile(path);
  std::string bytes;
  if (fs::is_regular_file(path)) bytes.reserve(fs::file_size(path));
  std::array<char, 1 << 16> block;
  while (stream) bytes.append(block.data(), stream.read(block.data(), block.size()).gcount());
  requireSuccess(!stream.bad(), "read", path);
  return bytes;
}

void writeFileAtomically(const std::string& path, const std::function<void(std::ostream&)>& write) {
  if (isStream(path)) {
    writeAndClose(std::ofstream(path, std::ios::binary), path, write);
    return;
  }
  const Replacement replacement(path);
  writeAndClose(replacement.open(), path, write);
  replacement.commit();
}

fs::path writableTarget(const std::string& path) {
  refuseUnless(!path.empty(), "write", path, ENOENT);
  refuseUnless(!fs::is_directory(statusOf(path)), "write", path, EISDIR);
  // Renaming would get past a file's own permissions. This also finds a loop of links.
  requireSuccess(::access(path.c_str(), W_OK) == 0 || errno == ENOENT, "write", path);
  fs::path target = fs::absolute(path);
  std::error_code ignored;
  while (fs::is_symlink(fs::symlink_status(target, ignored))) {
    target = target.parent_path() / fs::read_symlink(target);
    require(!isCachedBlob(target), "cannot write '{}': it is a link into Hugging Face's cache",
            path);
  }
  return target;
}

bool isStream(const std::string& path) { return fs::is_other(statusOf(path)); }

void requireWritable(const std::string& path) {
  if (isStream(path)) {
    requireSuccess(::access(path.c_str(), W_OK) == 0, "write", path);
  } else {
    const Replacement trial(path);
  }
}

std::shared_ptr<LockedFile> claimFile(const std::string& path) {
  if (isStream(path)) return nullptr;
  const fs::path target = writableTarget(path);
  std::shared_ptr claim =
      LockedFile::take(target.parent_path() / (companionStem(target) + claimSuffix), O_CREAT, path);
  require(claim != nullptr, "'{}' is in use by another run; wait for that, or choose another name",
          path);
  return claim;
}

}  // namespace abele
