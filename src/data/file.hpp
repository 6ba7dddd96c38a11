#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/error_context.hpp"

namespace abele::data {

/// What the file system says of a file at one moment.
struct FileStamp {
  std::uint64_t size = 0;
  /// In nanoseconds. A program can set the first back, but not the second.
  std::uint64_t writeTime = 0;
  std::uint64_t changeTime = 0;
  /// Its links, mode, owner and group. A change to one moves `changeTime` too.
  std::array<std::uint32_t, 4> attributes{};

  /// Whether the bytes may differ. If the file `hasMoved`, that accounts for its `changeTime`.
  bool showsWriteSince(const FileStamp& earlier, bool hasMoved = false) const;
};

/// An open regular file, which any thread may read at any place. All reads see the bytes that it
/// had when it was opened, or throw. So it may be renamed, replaced or removed, but not written to.
class File {
 public:
  explicit File(const std::string& path);
  /// A new file without a name, in the folder for temporary files, which must have room for `size`.
  static std::shared_ptr<File> temporary(std::uint64_t size);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  std::uint64_t size() const { return stamp_.size; }
  /// As it was opened.
  const FileStamp& stamp() const { return stamp_; }
  /// Throws unless the file fills the buffer.
  void read(std::uint64_t offset, std::span<char> buffer) const;
  /// Fewer than `count` bytes where the file ends.
  std::string bytesAt(std::uint64_t offset, std::size_t count) const;
  void append(std::string_view bytes);

  /// A new descriptor, for a library that reads by itself. Call requireUnchanged once it has.
  int duplicate() const;
  void requireUnchanged() const;

 private:
  File(std::string path, int descriptor);

  std::string path_;
  int descriptor_;
  FileStamp stamp_;
  bool isTemporary_ = false;
};

/// Runs `work`, and names the file in its errors.
decltype(auto) whileReading(const std::string& path, const auto& work) {
  return withContext([&] { return fmt::format("cannot read '{}'", path); }, work);
}

/// Throws unless that many bytes would leave half of the free space for temporary files.
void requireTemporarySpace(double bytes);

/// In lower case, with its dot.
std::string extensionOf(const std::string& path);

}  // namespace abele::data
