#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "data/contents.hpp"
#include "data/file.hpp"
#include "data/pictures/inputs.hpp"

namespace abele::data {

struct PictureFolder {
  std::vector<std::string> paths;
  /// Of each, as it was listed.
  std::vector<FileStamp> stamps;
  /// Whether findDamagedPictures has passed each.
  mutable std::vector<std::atomic<bool>> isSound;
  /// How many of them lie in no class's folder. They come first, with the label -1.
  std::int64_t loose = 0;
  /// The most that reading one of them takes.
  std::size_t largest = 0;

  /// Throws if the file is no longer the one that was listed.
  Picture read(std::int64_t index) const;
  std::size_t memoryHeld() const;
};

/// Systems and tools leave these, and some are named as pictures.
bool isHidden(const std::string& path);

/// Lists the pictures in a folder and in its folders, which name their classes. Or lists one file.
/// Of a folder of splits, it lists the first.
void readFolder(const std::string& path, Dataset::Contents& contents);
/// Lists the pictures in these folders, each of which lies in the folder of its class.
void readPartsOfClasses(const std::vector<std::string>& parts, Dataset::Contents& contents);
/// Takes the pictures that have no class out of the selection, with a warning.
void selectLabelled(Dataset::Contents& contents);

/// Decodes the pictures of each data set, in this order, where that adds little to so many passes
/// over all of them. Throws for one that is damaged. Other data, and null, is passed over.
/// `interruptCheck`, if there is one, is called now and then.
void findDamagedPictures(const std::vector<const Dataset*>& sets, int passes,
                         const std::function<void()>& interruptCheck);

Pictures picturesIn(const std::shared_ptr<const PictureFolder>& folder);

}  // namespace abele::data
