#include "data/pictures/folder.hpp"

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
#include "data/pictures/files.hpp"
#include "data/pictures/splits.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

namespace fs = std::filesystem;

using Paths = std::vector<std::string>;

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
        (isPicture(path) ? pictures[className] : strays).push_back(path);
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

/// Each folder comes with the name of its class, or with none if it holds the folders of classes.
Listing list(const std::map<std::string, std::string>& folders) try {
  Listing listing;
  for (const auto& [folder, className] : folders) listing.add(folder, className);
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

void decodeAll(const PictureFolder& folder, Indices samples,
               const std::function<void()>& interruptCheck) {
  while (!samples.empty()) {
    if (interruptCheck) interruptCheck();
    const std::int64_t count = std::min(std::ssize(samples), 16 * decoderCount());
    shareAmong(decoderCount(), count, [&](std::int64_t i) {
      folder.read(samples[i]);
      folder.isSound[samples[i]] = true;
    });
    samples = samples.subspan(count);
  }
}

void takeListing(Listing listing, Dataset::Contents& contents) {
  auto& pictures = listing.pictures;
  const Paths& strays = listing.strays;
  require(!pictures.empty(), "{} holds no {} files{}", contents.description, pictureFormats,
          strays.empty() ? ""
                         : ", only " + summaryOf(strays) +
                               "; a table or a file of arrays is given by its own path");
  if (!strays.empty()) {
    logAt(LogLevel::Warning, "passed over what is not {}: {}", pictureFormats, summaryOf(strays));
  }

  const auto folder = std::make_shared<PictureFolder>();
  std::vector<std::int64_t> labels;
  const auto add = [&](Paths& paths, std::int64_t label) {
    std::ranges::sort(paths);
    for (std::string& each : paths) {
      const auto [stamp, memory, hasEnd] = checkPicture(each);
      if (memory > folder->largest) {
        requireMemory(static_cast<double>(memory), fmt::format("decoding '{}'", each));
        folder->largest = memory;
      }
      // Some cameras put a film behind the end, so only decoding tells whether it is cut short.
      if (!hasEnd) readPicture(each, stamp);
      folder->stamps.push_back(stamp);
      folder->paths.push_back(std::move(each));
      labels.push_back(label);
    }
  };
  if (const auto loose = pictures.extract("")) add(loose.mapped(), -1);
  folder->loose = std::ssize(labels);

  std::vector<std::string>& names = contents.classNames;
  for (const auto& [name, paths] : pictures) {
    require(decodeText(name, "UTF-8", [](std::string_view) {}),
            "the name of a folder in {} is not UTF-8", contents.description);
    names.push_back(name);
  }
  sortNames(names);
  for (std::int64_t label = 0; label < std::ssize(names); ++label)
    add(pictures[names[label]], label);
  folder->isSound = std::vector<std::atomic<bool>>(labels.size());
  contents.folder = folder;
  if (names.empty()) {
    contents.refusals[labelsArray] = fmt::format(
        "{} has no labels; put the pictures in a folder for each class", contents.description);
  } else {
    contents.sources[labelsArray] = Source(Array::of({std::ssize(labels)}, labels));
  }
}

}  // namespace

bool isHidden(const std::string& path) {
  const std::string name = fs::path(path).filename();
  return name.starts_with('.') || name == "__MACOSX";
}

Picture PictureFolder::read(std::int64_t index) const {
  return readPicture(paths[index], stamps[index]);
}

std::size_t PictureFolder::memoryHeld() const {
  std::size_t bytes = largest * decoderCount() + stamps.capacity() * sizeof(FileStamp);
  for (const std::string& path : paths) bytes += sizeof(std::string) + path.capacity();
  return bytes;
}

void readFolder(const std::string& path, Dataset::Contents& contents) {
  std::shared_ptr<const Splits> splits = Splits::in(path, contents.options);
  if (!splits) splits = Splits::inClasses(path, contents.options);
  if (splits) {
    contents = splits->first().contents();
    contents.splits = splits;
    return;
  }
  std::error_code ignored;  // Opening it will say.
  takeListing(
      fs::is_directory(path, ignored) ? list({{path, ""}}) : Listing{.pictures = {{"", {path}}}},
      contents);
}

void readPartsOfClasses(const Paths& parts, Dataset::Contents& contents) {
  std::map<std::string, std::string> classes;
  for (const std::string& part : parts)
    classes[part] = composed(fs::path(part).parent_path().filename());
  takeListing(list(classes), contents);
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

void findDamagedPictures(const std::vector<const Dataset*>& sets, int passes,
                         const std::function<void()>& interruptCheck) {
  struct Work {
    const PictureFolder* folder;
    std::vector<std::int64_t> samples;
    double bytes;
  };
  std::vector<Work> works;
  double bytesInRun = 0;
  for (const Dataset* data : sets) {
    if (data == nullptr || !data->contents().folder) continue;
    Work& work = works.emplace_back(Work{data->contents().folder.get(), {}, 0});
    for (const std::int64_t sample : data->contents().samples()) {
      const auto bytes = static_cast<double>(work.folder->stamps[sample].size);
      bytesInRun += passes * bytes;
      if (sample < work.folder->loose || work.folder->isSound[sample]) continue;
      work.samples.push_back(sample);
      work.bytes += bytes;
    }
  }
  // A decoder takes a few seconds for the first, and up to a minute for the second.
  constexpr double leastBytes = 64 << 20;
  constexpr double mostBytesEach = 1 << 30;
  double allowance =
      std::clamp(bytesInRun / 20, leastBytes, mostBytesEach * static_cast<double>(decoderCount()));
  for (const Work& work : works) {
    if (work.bytes > allowance) continue;
    allowance -= work.bytes;
    decodeAll(*work.folder, work.samples, interruptCheck);
  }
}

Pictures picturesIn(const std::shared_ptr<const PictureFolder>& folder) {
  return {.count = std::ssize(folder->paths),
          .read = [folder](std::int64_t index) { return folder->read(index); },
          .memory = folder->memoryHeld()};
}

}  // namespace abele::data
