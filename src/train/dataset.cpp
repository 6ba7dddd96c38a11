#include "abele/dataset.hpp"

#include <fstream>

#include "core/error.hpp"
#include "core/files.hpp"
#include "train/npy.hpp"

namespace abele {

Array loadNpy(const std::string& path) {
  std::ifstream stream = openFile(path);
  const auto read = [&](std::span<char> buffer) {
    return stream.read(buffer.data(), std::ssize(buffer)).gcount();
  };
  return train::readNpy(read, fmt::format("'{}'", path));
}

Dataset::Dataset(Arrays arrays, std::string description)
    : arrays_(std::move(arrays)), description_(std::move(description)) {
  for (const auto& [name, array] : arrays_) {
    require(static_cast<bool>(array), "'{}' in {} has no type", name, description_);
  }
}

Dataset Dataset::load(const std::string& path) {
  return Dataset(path.ends_with(".npy") ? Arrays{{"", loadNpy(path)}} : loadNpz(path),
                 fmt::format("'{}'", path));
}

}  // namespace abele
