#include "data/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "core/error.hpp"
#include "core/files.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

namespace fs = std::filesystem;

fs::path temporaryFolder() {
  std::error_code error;
  fs::path folder = fs::temp_directory_path(error);
  require(!error, "there is no folder for temporary files; set TMPDIR to one");
  return folder;
}

FileStamp stampOf(const struct stat& status) {
  const auto nanoseconds = [](const timespec& time) {
    return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
  };
  return {
      static_cast<std::uint64_t>(status.st_size),
      nanoseconds(status.st_mtim),
      nanoseconds(status.st_ctim),
      {static_cast<std::uint32_t>(status.st_nlink), status.st_mode, status.st_uid, status.st_gid}};
}

}  // namespace

bool FileStamp::showsWriteSince(const FileStamp& earlier, bool hasMoved) const {
  return size != earlier.size || writeTime != earlier.writeTime ||
         (changeTime != earlier.changeTime && attributes == earlier.attributes && !hasMoved);
}

File::File(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
File::File(const std::string& path)
    : File(path, ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  requireSuccess(descriptor_ >= 0 && ::fstat(descriptor_, &status) == 0, "read", path);
  require(S_ISREG(status.st_mode), "cannot read '{}': it is not a regular file", path);
  stamp_ = stampOf(status);
}

std::shared_ptr<File> File::temporary(std::uint64_t size) {
  requireTemporarySpace(static_cast<double>(size));
  std::string path = temporaryFolder() / "abele-XXXXXX";
  const int descriptor = ::mkostemp(path.data(), O_CLOEXEC);
  requireSuccess(descriptor >= 0, "write", path);
  ::unlink(path.c_str());
  std::shared_ptr<File> file(new File(path, descriptor));
  file->isTemporary_ = true;
  return file;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::read(std::uint64_t offset, std::span<char> buffer) const {
  while (!buffer.empty()) {
    const ssize_t count =
        ::pread(descriptor_, buffer.data(), buffer.size(), static_cast<off_t>(offset));
    requireSuccess(count >= 0, "read", path_);
    if (count == 0) break;
    offset += count;
    buffer = buffer.subspan(count);
  }
  // A write sets the times before it changes a byte, so this vouches for all that has been read.
  requireUnchanged();
  require(buffer.empty(), "cannot read '{}': it ends too soon", path_);
}

void File::requireUnchanged() const {
  if (isTemporary_) return;
  struct stat status{};
  requireSuccess(::fstat(descriptor_, &status) == 0, "read", path_);
  const FileStamp now = stampOf(status);
  if (!now.showsWriteSince(stamp_)) return;
  struct stat named{};
  const bool hasMoved = ::stat(path_.c_str(), &named) != 0 || named.st_ino != status.st_ino;
  require(!now.showsWriteSince(stamp_, hasMoved), "'{}' has changed since it was opened", path_);
}

int File::duplicate() const {
  const int copy = ::fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
  requireSuccess(copy >= 0, "read", path_);
  return copy;
}

std::string File::bytesAt(std::uint64_t offset, std::size_t count) const {
  std::string bytes(std::min<std::uint64_t>(count, size() - std::min(offset, size())), '\0');
  read(offset, bytes);
  return bytes;
}

void File::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    requireSuccess(count >= 0, "write", path_);
    stamp_.size += count;
    bytes.remove_prefix(count);
  }
}

std::string extensionOf(const std::string& path) {
  return lowerCase(fs::path(path).extension().string());
}

void requireTemporarySpace(double bytes) {
  if (bytes == 0) return;
  const fs::path folder = temporaryFolder();
  std::error_code unknown;  // Writing will then say.
  const std::uint64_t available = fs::space(folder, unknown).available;
  require(2 * bytes <= static_cast<double>(available),
          "it unpacks to {} bytes, and '{}' has {} free; set TMPDIR to a folder with twice as many",
          bytes, folder.string(), available);
}

}  // namespace abele::data
