#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/error_context.hpp"

namespace abele::data {

/// An open regular file, which any thread may read at any place.
class File {
 public:
  explicit File(const std::string& path);
  /// A new file without a name, in the folder for temporary files, which must have room for `size`.
  static std::shared_ptr<File> temporary(std::uint64_t size);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  std::uint64_t size() const { return size_; }
  /// Throws unless the file fills the buffer.
  void read(std::uint64_t offset, std::span<char> buffer) const;
  /// Fewer than `count` bytes where the file ends.
  std::string bytesAt(std::uint64_t offset, std::size_t count) const;
  /// All the bytes, mapped into memory.
  std::shared_ptr<const char> map() const;
  void append(std::string_view bytes);

 private:
  File(std::string path, int descriptor);

  std::string path_;
  int descriptor_;
  std::uint64_t size_ = 0;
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
