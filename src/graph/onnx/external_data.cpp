#include "graph/onnx/external_data.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/shape.hpp"

namespace abele {
namespace {

namespace fs = std::filesystem;

/// ONNX asks for offsets on page boundaries, so that a reader can map the file.
constexpr std::int64_t pageSize = 4096;
constexpr const char* interimInfix = ".data-while-saving-";

std::optional<std::uint64_t> byteCount(const ExternalEntries& entries, const std::string& key) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return std::nullopt;
  const std::string& text = entry->second;
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  require(error == std::errc() && end == text.data() + text.size(),
          "the {} of its external data, '{}', is not a number of bytes", key, text);
  return count;
}

bool liesIn(const fs::path& folder, const fs::path& path) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// The folder that a link points into. Empty if it is no link.
fs::path folderLinkedTo(const fs::path& link) {
  std::error_code error;
  const fs::path target = fs::read_symlink(link, error);
  return error ? fs::path() : fs::canonical((link.parent_path() / target).parent_path(), error);
}

/// In Hugging Face's cache, a model and its data are links into their repository's folder of blobs.
/// A blob may in turn be a link into the folder that all repositories share.
bool isCachedBeside(const fs::path& model, const fs::path& link, const fs::path& file) {
  const fs::path blobs = folderLinkedTo(model);
  return !blobs.empty() && folderLinkedTo(link) == blobs &&
         (file.parent_path() == blobs || liesIn(blobs.parent_path().parent_path() / "blobs", file));
}

fs::path fileBeside(const fs::path& model, const std::string& location) {
  const fs::path folder = fs::canonical(model.parent_path());
  const fs::path entry = folder / location;
  std::error_code error;
  fs::path file = fs::weakly_canonical(entry, error);
  require(!error, "cannot read its external data '{}': {}", location, error.message());
  const bool inside =
      liesIn(folder, file) || (liesIn(folder, fs::canonical(entry.parent_path(), error)) &&
                               isCachedBeside(model, entry, file));
  require(inside && fs::path(location).is_relative(),
          "its external data '{}' must be a relative path that stays in the model's folder, but "
          "leads to '{}'",
          location, file.string());
  require(fs::is_regular_file(file, error), "its external data '{}' is missing, or is not a file",
          file.string());
  return file;
}

}  // namespace

void FileRange::readInto(void* destination) const {
  std::ifstream stream = openFile(file);
  stream.seekg(offset).read(static_cast<char*>(destination), length);
  require(stream.good(), "cannot read {} bytes at offset {} of '{}'", length, offset,
          file.string());
}

FileRange locateExternalData(const fs::path& model, const ExternalEntries& entries,
                             std::optional<std::uint64_t> size) {
  const auto location = entries.find("location");
  require(location != entries.end() && !location->second.empty() &&
              location->second.find('\0') == std::string::npos,
          "its external data has no valid location");
  const fs::path file = fileBeside(model, location->second);
  const std::uint64_t fileSize = fs::file_size(file);
  const std::uint64_t offset = byteCount(entries, "offset").value_or(0);
  const std::uint64_t available = fileSize - std::min(offset, fileSize);
  const std::uint64_t length = byteCount(entries, "length").value_or(size.value_or(available));
  require(length == size.value_or(length),
          "its type and shape take {} bytes, but its external data has the length {}",
          size.value_or(0), length);
  require(offset <= fileSize && length <= available,
          "its external data takes {} bytes from offset {}, but '{}' has only {}", length, offset,
          file.string(), fileSize);
  return {file, offset, length};
}

std::string dataPathFor(const std::string& modelPath, const UsedFiles& used) {
  std::string path = modelPath + ".data";
  // Writing through a link could put the data where no reader will follow.
  for (int n = 1; fs::is_symlink(path) || used.contains(path); ++n) {
    path = fmt::format("{}.{}.data", modelPath, n);
  }
  return path;
}

std::string interimDataPathFor(const std::string& modelPath) {
  for (int n = 1;; ++n) {
    std::string path = fmt::format("{}{}{}", modelPath, interimInfix, n);
    if (!fs::exists(fs::symlink_status(path))) return path;
  }
}

void removeInterimData(const std::string& modelPath, const UsedFiles& used) {
  if (isStream(modelPath)) return;
  const fs::path stem = fs::absolute(modelPath + interimInfix);
  std::error_code ignored;  // What stays behind only takes room.
  for (fs::directory_iterator entry(stem.parent_path(), ignored), end; entry != end;
       entry.increment(ignored)) {
    const std::string path = entry->path();
    if (path.starts_with(stem.string()) && !used.contains(path)) fs::remove(path, ignored);
  }
}

ExternalEntries DataFile::add(std::size_t size, Elements elements) {
  const std::uint64_t offset = roundUp(size_, pageSize);
  arraysByOffset_[offset] = std::move(elements);
  size_ = offset + size;
  return {{"location", path_.filename()},
          {"offset", std::to_string(offset)},
          {"length", std::to_string(size)}};
}

void DataFile::write(std::ostream& stream) const {
  for (const auto& [offset, elements] : arraysByOffset_) {
    const Array array = elements();
    stream.seekp(offset).write(reinterpret_cast<const char*>(array.bytes()), array.byteSize());
  }
}

}  // namespace abele
