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

namespace abele {
namespace {

namespace fs = std::filesystem;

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

/// The file that a write to `path` should change. Unlike fs::canonical's, it need not exist yet.
fs::path writableTarget(const std::string& path) {
  refuseUnless(!path.empty(), "write", path, ENOENT);
  refuseUnless(!fs::is_directory(statusOf(path)), "write", path, EISDIR);
  // Renaming would get past a file's own permissions. This also finds a loop of links.
  requireSuccess(::access(path.c_str(), W_OK) == 0 || errno == ENOENT, "write", path);
  fs::path target = path;
  while (fs::is_symlink(target)) {
    target = target.parent_path() / fs::read_symlink(target);
    require(!isCachedBlob(target), "cannot write '{}': it is a link into Hugging Face's cache",
            path);
  }
  return target;
}

/// How the names of a file's replacements start. Its own name may be too long to add to.
std::string temporaryStem(const fs::path& target) {
  return fmt::format(".abele-{:016x}-", fs::hash_value(target.filename()));
}

/// A new file beside the one at `path`, removed unless it has taken that file's place.
class Replacement {
 public:
  explicit Replacement(const std::string& path)
      : path_(path),
        target_(writableTarget(path)),
        temporary_(target_.parent_path() /
                   fmt::format("{}{:08x}", temporaryStem(target_), std::random_device()())),
        descriptor_(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
    requireSuccess(descriptor_ >= 0, "write", path_);
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    ::close(descriptor_);
    ::unlink(temporary_.c_str());
  }

  std::ofstream open() const {
    std::ofstream stream(temporary_, std::ios::binary);
    if (const fs::file_status old = statusOf(target_); fs::exists(old)) {
      std::error_code ignored;  // Some file systems have no permissions to keep.
      fs::permissions(temporary_, old.permissions(), ignored);
    }
    return stream;
  }

  void commit() const {
    requireSuccess(::fsync(descriptor_) == 0, "write", path_);
    requireSuccess(::rename(temporary_.c_str(), target_.c_str()) == 0, "write", path_);
  }

 private:
  std::string path_;
  fs::path target_;
  fs::path temporary_;
  int descriptor_;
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
  if (fs::is_other(statusOf(path))) {
    writeAndClose(std::ofstream(path, std::ios::binary), path, write);
    return;
  }
  const Replacement replacement(path);
  writeAndClose(replacement.open(), path, write);
  replacement.commit();
}

void removeAbandonedWrites(const std::string& path) {
  const fs::path target = fs::absolute(writableTarget(path));
  const std::string stem = temporaryStem(target);
  std::error_code ignored;  // What stays behind only takes room.
  for (const fs::directory_entry& entry : fs::directory_iterator(target.parent_path(), ignored)) {
    if (entry.path().filename().string().starts_with(stem)) fs::remove(entry.path(), ignored);
  }
}

void requireWritable(const std::string& path) {
  if (fs::is_other(statusOf(path))) {
    requireSuccess(::access(path.c_str(), W_OK) == 0, "write", path);
  } else {
    const Replacement trial(path);
  }
}

}  // namespace abele
