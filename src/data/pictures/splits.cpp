#include "data/pictures/splits.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <ranges>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/wording.hpp"
#include "data/bounds.hpp"
#include "data/contents.hpp"
#include "data/pictures/files.hpp"
#include "data/pictures/folder.hpp"

namespace abele::data {
namespace {

namespace fs = std::filesystem;

// What cannot be read counts for nothing here. Listing the pictures will report it.

std::vector<std::string> foldersIn(const std::string& path) {
  std::vector<std::string> folders;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, ignored)) {
    if (!isHidden(entry.path()) && entry.is_directory(ignored)) folders.push_back(entry.path());
  }
  std::ranges::sort(folders);
  return folders;
}

/// As a listing does, it follows links to folders only down to those of classes.
bool holdsPictures(const std::string& folder, int depth = 0) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (isHidden(entry.path())) continue;
    const bool descends = depth == 0 || (depth < deepestNesting && !entry.is_symlink(ignored));
    if (entry.is_directory(ignored) ? descends && holdsPictures(entry.path(), depth + 1)
                                    : isPicture(entry.path()))
      return true;
  }
  return false;
}

bool hasClassFolders(const std::string& path) {
  return std::ranges::any_of(foldersIn(path),
                             [](const std::string& folder) { return holdsPictures(folder); });
}

/// The most splits whose names agree in all else, as "freight train" and "test tube" do not.
Splits::Folders namedAsSplits(const std::vector<std::string>& folders) {
  std::map<std::string, Splits::Folders> groups;
  Splits::Folders withClasses;
  bool areAllSplits = true;
  for (const std::string& folder : folders) {
    const std::optional<SplitName> name = parseSplitName(fs::path(folder).filename());
    if ((!name && !areAllSplits) || !holdsPictures(folder)) continue;
    if (name) groups[name->rest][name->split].push_back(folder);
    areAllSplits = areAllSplits && name && hasClassFolders(folder);
    if (areAllSplits && name) withClasses[name->split].push_back(folder);
  }
  Splits::Folders best;
  for (const auto& [rest, group] : groups) {
    if (group.size() > best.size()) best = group;
  }
  // Names need not agree where nothing else could be meant, as with train_augmented and test.
  if (areAllSplits && withClasses.size() > best.size()) best = withClasses;
  if (best.contains(Split::Eval) &&
      !(best.contains(Split::Test) && best.contains(Split::Validation))) {
    auto eval = best.extract(Split::Eval);
    eval.key() = best.contains(Split::Test) ? Split::Validation : Split::Test;
    best.insert(std::move(eval));
  }
  return best;
}

std::vector<std::string> foldersOfPictures(const std::string& path) {
  std::vector<std::string> folders = foldersIn(path);
  std::erase_if(folders, [](const std::string& folder) { return !holdsPictures(folder); });
  return folders;
}

/// Empty unless each class holds only splits, as in cat/train and cat/test.
Splits::Folders splitsInClasses(const std::string& path) {
  Splits::Folders all;
  std::vector<std::string> loose;
  for (const std::string& each : foldersOfPictures(path)) {
    const std::vector<std::string> parts = foldersOfPictures(each);
    const Splits::Folders splits = namedAsSplits(parts);
    if (splits.empty() || splits.size() != parts.size()) return {};
    for (const auto& [split, folders] : splits) all[split].push_back(folders.front());
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(each, ignored)) {
      if (!isHidden(entry.path()) && isPicture(entry.path())) loose.push_back(entry.path());
    }
  }
  if (all.size() < 2) return {};
  if (!loose.empty())
    logAt(LogLevel::Warning, "passed over what lies in no split: {}", cited(loose));
  return all;
}

/// An archive often unpacks to one folder, which holds the splits.
std::string unwrapped(const std::string& path) {
  const std::vector<std::string> inner = foldersOfPictures(path);
  const bool wraps = inner.size() == 1 && namedAsSplits(foldersIn(inner.front())).size() > 1;
  return wraps ? inner.front() : path;
}

const Splits* splitsOf(const Dataset& data) {
  return data.contents().selection ? nullptr : data.contents().splits.get();
}

}  // namespace

std::shared_ptr<const Splits> Splits::in(const std::string& path, const DataOptions& options) {
  std::vector<std::string> others = foldersIn(unwrapped(path));
  const Folders folders = namedAsSplits(others);
  if (folders.empty()) return nullptr;
  std::erase_if(others, [&](const std::string& folder) {
    const auto lists = [&](const auto& each) {
      return std::ranges::binary_search(each.second, folder);
    };
    return std::ranges::any_of(folders, lists) || !holdsPictures(folder);
  });
  // A class may be named "train". Any two of these signs show that it is none.
  const std::array signs = {folders.size() > 1,
                            others.empty() && folders.begin()->second.size() == 1,
                            hasClassFolders(folders.begin()->second.front())};
  if (std::ranges::count(signs, true) < 2) return nullptr;
  if (!others.empty())
    logAt(LogLevel::Warning, "passed over what is not named as a split: {}", cited(others));
  return std::make_shared<Splits>(path, options, folders, false);
}

std::shared_ptr<const Splits> Splits::inClasses(const std::string& path,
                                                const DataOptions& options) {
  const Folders parts = splitsInClasses(path);
  if (!parts.empty()) return std::make_shared<Splits>(path, options, parts, true);
  for (const std::string& folder : foldersIn(path)) {
    if (!parseSplitName(fs::path(folder).filename()) || !hasClassFolders(folder)) continue;
    logAt(LogLevel::Warning, "{} is taken for a class; if it is a split, give its own path",
          cited(folder, 200));
  }
  return nullptr;
}

Splits::Splits(std::string path, DataOptions options, Folders folders, bool areInClasses)
    : path_(std::move(path)),
      options_(std::move(options)),
      folders_(std::move(folders)),
      areInClasses_(areInClasses) {}

Dataset Splits::first() const {
  const std::scoped_lock lock(mutex_);
  return listed(folders_.begin()->first);
}

Dataset Splits::take(Purpose purpose) const {
  const std::scoped_lock lock(mutex_);
  if (taken_.contains(purpose)) return taken_.at(purpose);
  const auto contents = std::make_shared<Dataset::Contents>(listed(choose(purpose)).contents());
  contents->splits = nullptr;
  // The data that is trained on settles those.
  if (purpose == Purpose::Validation) contents->options = {};
  constexpr std::array names = {"training", "validation", "evaluation", "prediction"};
  logAt(LogLevel::Warning, "{} holds splits, so {} takes {}", cited(path_, 200),
        names[static_cast<int>(purpose)], printable(contents->description));
  return taken_.emplace(purpose, Dataset(contents)).first->second;
}

Split Splits::choose(Purpose purpose) const {
  using enum Split;
  if (purpose == Purpose::Training) {
    require(has(Training), "'{}' holds splits, and none for training; give the one to train on",
            path_);
    return Training;
  }
  if (purpose == Purpose::Validation && has(Validation)) return Validation;
  // A competition keeps the labels of its test split to itself.
  const bool needsLabels = purpose != Purpose::Prediction;
  for (const Split split : {Test, Validation, Unlabelled}) {
    if (has(split) && (!needsLabels || areInClasses_ || hasClassFolders(folderOf(split))))
      return split;
  }
  require(!needsLabels || folders_.size() == 1,
          "'{}' holds splits, and none for validation or testing has a folder for each class",
          path_);
  return folders_.begin()->first;
}

const std::string& Splits::folderOf(Split split) const {
  const std::vector<std::string>& folders = folders_.at(split);
  require(folders.size() == 1, "'{}' has several folders for one split: {}; give one of them",
          path_, cited(folders));
  return folders.front();
}

const Dataset& Splits::listed(Split split) const {
  if (!listed_.contains(split)) {
    listed_.emplace(split,
                    areInClasses_ ? fromClasses(split) : Dataset::load(folderOf(split), options_));
  }
  return listed_.at(split);
}

Dataset Splits::fromClasses(Split split) const {
  const std::vector<std::string>& parts = folders_.at(split);
  const fs::path pattern = fs::path(path_) / "*" / fs::path(parts.front()).filename();
  const auto contents = std::make_shared<Dataset::Contents>(
      Dataset::Contents{.description = fmt::format("'{}'", pattern.string()),
                        .options = options_,
                        .files = {fs::absolute(path_)}});
  readPartsOfClasses(parts, *contents);
  return Dataset(contents);
}

Dataset partFor(const Dataset& data, Purpose purpose) {
  const Splits* splits = splitsOf(data);
  return splits != nullptr ? splits->take(purpose) : data;
}

Dataset loadFor(Purpose purpose, const std::string& path, const DataOptions& options) {
  const std::shared_ptr<const Splits> splits = Splits::in(path, options);
  return splits ? splits->take(purpose) : partFor(Dataset::load(path, options), purpose);
}

std::optional<Dataset> ownValidation(const Dataset& data) {
  const Splits* splits = splitsOf(data);
  if (splits == nullptr || !splits->has(Split::Validation)) return std::nullopt;
  return splits->take(Purpose::Validation);
}

}  // namespace abele::data
