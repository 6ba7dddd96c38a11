#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "train/data/contents.hpp"
#include "train/data/picture_inputs.hpp"

namespace abele::train {

struct PictureFolder {
  std::vector<std::string> paths;
  /// The most that reading one of them takes.
  std::size_t largest = 0;

  std::size_t memoryHeld() const;
};

/// Lists the pictures of a folder for each class. Pictures that lie in no such folder, and one that
/// is named by itself, have no labels.
void readFolder(const std::string& path, Dataset::Contents& contents);

Pictures picturesIn(const std::shared_ptr<const PictureFolder>& folder);

}  // namespace abele::train
