// Tensors whose bytes lie in a file beside the model.

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "abele/array.hpp"
#include "core/used_files.hpp"

namespace abele {

/// A tensor's `external_data`: location, offset and length.
using ExternalEntries = std::map<std::string, std::string>;

/// Bytes of a file, known to exist.
struct FileRange {
  std::filesystem::path file;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;

  void readInto(void* destination) const;
};

/// Throws if the entries lead out of the folder of `model` or past the file's end, or disagree with
/// `size`, which is what the tensor's type and shape call for, where that is known.
FileRange locateExternalData(const std::filesystem::path& model, const ExternalEntries& entries,
                             std::optional<std::uint64_t> size);

/// The name of a model's data file, which is none of `used`.
std::string dataPathFor(const std::string& modelPath, const UsedFiles& used);
/// A new name, for while that file is being replaced.
std::string interimDataPathFor(const std::string& modelPath);
/// Removes the files of such names, once the model at that path needs none of them.
void removeInterimData(const std::string& modelPath, const UsedFiles& used);

/// Gives an array when its turn comes to be written.
using Elements = std::function<Array()>;

/// Collects the arrays for the data file of a model that is being saved.
class DataFile {
 public:
  explicit DataFile(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  ExternalEntries add(std::size_t size, Elements elements);
  void write(std::ostream& stream) const;

 private:
  std::filesystem::path path_;
  std::map<std::uint64_t, Elements> arraysByOffset_;
  std::uint64_t size_ = 0;
};

}  // namespace abele
