#include "data/folder.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/log.hpp"
#include "core/wording.hpp"
#include "data/bounds.hpp"
#include "data/file.hpp"
#include "data/picture_files.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

namespace fs = std::filesystem;

using Paths = std::vector<std::string>;

/// Systems and tools leave these, and some are named as pictures.
bool isHidden(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name == "__MACOSX";
}

bool holds(const fs::path& outer, const fs::path& inner) {
  const fs::path start = fs::canonical(outer);
  const fs::path whole = fs::canonical(inner);
  return std::mismatch(start.begin(), start.end(), whole.begin(), whole.end()).first == start.end();
}

struct Listing {
  /// By the name of their class, which is empty outside the folders.
  std::map<std::string, Paths> pictures;
  Paths strays;

  /// Links are followed only to a class's own folder, so that the walk ends.
  void add(const fs::path& folder, const std::string& className, int depth = 0) {
    require(depth <= deepestNesting, "cannot read {}: it lies more than {} folders deep",
            cited(folder.string(), 200), deepestNesting);
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const fs::path& path = entry.path();
      if (isHidden(path)) continue;
      if (!entry.is_directory()) {
        (isNamedAsPicture(path) ? pictures[className] : strays).push_back(path);
      } else if (className.empty()) {
        require(!holds(path, folder), "cannot read '{}': it is a link to a folder that holds it",
                path.string());
        const std::string name = composed(path.filename());
        add(path, name, depth + 1);
        if (!pictures.contains(name)) strays.push_back(path);
      } else if (entry.is_symlink()) {
        strays.push_back(path);
      } else {
        add(path, className, depth + 1);
      }
    }
  }
};

Listing list(const std::string& path) try {
  Listing listing;
  if (!fs::is_directory(path)) return {.pictures = {{"", {path}}}};
  listing.add(path, "");
  return listing;
} catch (const fs::filesystem_error& error) {
  fail("cannot read '{}': {}", error.path1().string(), error.code().message());
}

/// One of each kind, so that pictures in another format stand out among other files.
std::string summaryOf(const Paths& strays) {
  constexpr std::size_t mostKinds = 12;
  std::map<std::string, Paths> byExtension;
  for (const std::string& path : strays) byExtension[extensionOf(path)].push_back(path);
  std::vector<std::string> kinds;
  for (const auto& [extension, paths] : byExtension | std::views::take(mostKinds)) {
    const std::string others = fmt::format(" and {} more like it", paths.size() - 1);
    kinds.push_back(cited(std::ranges::min(paths), 200) + (paths.size() > 1 ? others : ""));
  }
  if (byExtension.size() > mostKinds) kinds.emplace_back("and others");
  return fmt::to_string(fmt::join(kinds, ", "));
}

}  // namespace

std::size_t PictureFolder::memoryHeld() const {
  std::size_t bytes = largest * decoderCount();
  for (const std::string& path : paths) bytes += sizeof(std::string) + path.capacity();
  return bytes;
}

void readFolder(const std::string& path, Dataset::Contents& contents) {
  Listing listing = list(path);
  auto& pictures = listing.pictures;
  const Paths& strays = listing.strays;
  require(!pictures.empty(), "'{}' holds no JPEG or PNG files{}", path,
          strays.empty() ? "" : ", only " + summaryOf(strays));
  if (!strays.empty()) {
    logAt(LogLevel::Warning, "passed over what is not JPEG or PNG: {}", summaryOf(strays));
  }

  const auto folder = std::make_shared<PictureFolder>();
  std::vector<std::int64_t> labels;
  const auto add = [&](Paths& paths, std::int64_t label) {
    std::ranges::sort(paths);
    for (std::string& each : paths) {
      if (const std::size_t bytes = checkPicture(each); bytes > folder->largest) {
        requireMemory(static_cast<double>(bytes), fmt::format("decoding '{}'", each));
        folder->largest = bytes;
      }
      folder->paths.push_back(std::move(each));
      labels.push_back(label);
    }
  };
  if (const auto loose = pictures.extract("")) add(loose.mapped(), -1);
  folder->loose = std::ssize(labels);

  std::vector<std::string>& names = contents.classNames;
  for (const auto& [name, paths] : pictures) {
    require(decodeText(name, "UTF-8", [](std::string_view) {}),
            "the name of a folder in '{}' is not UTF-8", path);
    names.push_back(name);
  }
  sortNames(names);
  for (std::int64_t label = 0; label < std::ssize(names); ++label)
    add(pictures[names[label]], label);
  contents.folder = folder;
  if (names.empty()) {
    contents.refusals[labelsArray] =
        fmt::format("'{}' has no labels; put the pictures in a folder for each class", path);
  } else {
    contents.sources[labelsArray] = Source(Array::of({std::ssize(labels)}, labels));
  }
}

void selectLabelled(Dataset::Contents& contents) {
  if (contents.classNames.empty()) return;
  Paths loose;
  std::vector<std::int64_t> labelled;
  for (const std::int64_t sample : contents.samples()) {
    if (sample < contents.folder->loose) {
      loose.push_back(contents.folder->paths[sample]);
    } else {
      labelled.push_back(sample);
    }
  }
  if (loose.empty()) return;
  require(!labelled.empty(), "this part of {} has no picture in a class's folder",
          contents.description);
  logAt(LogLevel::Warning, "passed over what lies in no class's folder: {}", summaryOf(loose));
  contents.select(labelled);
}

Pictures picturesIn(const std::shared_ptr<const PictureFolder>& folder) {
  return {.count = std::ssize(folder->paths),
          .read = [folder](std::int64_t index) { return readPicture(folder->paths[index]); },
          .memory = folder->memoryHeld()};
}

}  // namespace abele::data
