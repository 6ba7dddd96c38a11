#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "data/contents.hpp"
#include "data/picture_inputs.hpp"

namespace abele::data {

struct PictureFolder {
  std::vector<std::string> paths;
  /// How many of them lie in no class's folder. They come first, with the label -1.
  std::int64_t loose = 0;
  /// The most that reading one of them takes.
  std::size_t largest = 0;

  std::size_t memoryHeld() const;
};

/// Lists the pictures in a folder and in its folders, which name their classes. Or lists one file.
void readFolder(const std::string& path, Dataset::Contents& contents);
/// Takes the pictures that have no class out of the selection, with a warning.
void selectLabelled(Dataset::Contents& contents);

Pictures picturesIn(const std::shared_ptr<const PictureFolder>& folder);

}  // namespace abele::data
