#include "abele/dataset.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/shape.hpp"
#include "data/bounds.hpp"
#include "data/contents.hpp"
#include "data/distributions.hpp"
#include "data/pictures/folder.hpp"
#include "data/samples.hpp"
#include "data/shuffle.hpp"
#include "data/tables/features.hpp"
#include "data/tables/targets.hpp"

namespace abele {
namespace {

using data::Source;

/// For each sample, a number that it shares with those of its class.
std::vector<double> strataOf(const Dataset& data) {
  const Dataset::Contents& contents = data.contents();
  if (contents.table && !contents.options.targets.empty()) {
    if (const auto classes = data::likeliestTargets(contents);
        classes && contents.splitsByLikeliest)
      return {classes->begin(), classes->end()};
    const Array classes =
        targetClasses(*contents.table, contents.options.targets.front(), contents.samples()).labels;
    return contents.selected(Source(classes)).whole().toVector<double>();
  }
  const auto labels = contents.sources.find(data::labelsArray);
  if (labels == contents.sources.end()) return std::vector<double>(data.size());
  if (elementCount(labels->second.shape()) != contents.total()) {
    const auto classes = data::likeliestClasses(contents.selected(labels->second), data.size());
    return classes && contents.splitsByLikeliest
               ? std::vector<double>(classes->begin(), classes->end())
               : std::vector<double>(data.size());
  }
  std::vector<double> strata = contents.selected(labels->second).whole().toVector<double>();
  std::ranges::replace_if(strata, [](double label) { return std::isnan(label); }, 0);
  return strata;
}

}  // namespace

void Dataset::Contents::erase(const std::string& name) {
  sources.erase(name);
  ragged.erase(name);
  listed.erase(name);
}

Source& Dataset::Contents::valuesOf(const std::string& name) {
  return ragged.contains(name) ? ragged.at(name).positions : sources.at(name);
}

void Dataset::Contents::select(std::vector<std::int64_t> samples) {
  selectedFrom = total();
  selection = std::move(samples);
}

std::int64_t Dataset::Contents::total() const {
  if (selection) return selectedFrom;
  if (table) return table->rowCount();
  if (folder) return std::ssize(folder->paths);
  if (!ragged.empty()) return ragged.begin()->second.spans.count();
  if (sources.empty()) return 0;
  const auto bulk = [](const Source& source) {
    return std::pair(elementCount(source.shape()), -source.rowCount());
  };
  const auto arrays = std::views::values(sources);
  const Source& largest = *std::ranges::max_element(arrays, {}, bulk);
  const std::int64_t rows = elementCount(largest.shape()) == 0 ? 0 : largest.rowCount();
  const auto labels = sources.find(data::labelsArray);
  return labels == sources.end() ? rows : std::min(rows, labels->second.rowCount());
}

std::vector<std::int64_t> Dataset::Contents::samples() const {
  return selection ? *selection : axisRange(0, total());
}

bool Dataset::Contents::divides(const Source& source) const {
  return source.rowCount() > 0 && source.rowCount() % total() == 0;
}

Source Dataset::Contents::selected(const Source& source) const {
  if (!selection || !divides(source)) return source;
  return source.select(*selection, source.rowCount() / total());
}

Dataset::Dataset(Arrays arrays, std::string description) {
  Contents contents{.description = std::move(description)};
  for (auto& [name, array] : arrays) {
    require(static_cast<bool>(array), "'{}' in {} has no type", name, contents.description);
    contents.sources.emplace(name, std::move(array));
  }
  contents_ = std::make_shared<Contents>(std::move(contents));
}

Dataset Dataset::ragged(const RaggedArrays& arrays, std::string description) {
  Arrays whole;
  for (const auto& [name, given] : arrays) {
    if (const auto* array = std::get_if<Array>(&given)) whole[name] = *array;
  }
  const Dataset plain(whole, std::move(description));
  const auto contents = std::make_shared<Contents>(plain.contents());
  for (const auto& [name, given] : arrays) {
    const auto* list = std::get_if<std::vector<Array>>(&given);
    if (list == nullptr) continue;
    const auto joined = data::joinSamples(*list, data::placeOf(plain, name));
    if (const auto* rows = std::get_if<Source>(&joined)) {
      contents->sources[name] = *rows;
      contents->listed.insert(name);
      continue;
    }
    require(contents->ragged.empty() || contents->total() == std::ssize(*list),
            "{} has {} samples, and the other lists have {}", data::placeOf(plain, name),
            list->size(), contents->total());
    contents->ragged[name] = std::get<data::Ragged>(joined);
  }
  return Dataset(contents);
}

std::int64_t Dataset::size() const {
  return contents_->selection ? std::ssize(*contents_->selection) : contents_->total();
}

Dataset Dataset::subset(const std::vector<std::int64_t>& samples) const {
  require(!samples.empty(), "a subset of {} needs at least one sample", description());
  const std::int64_t count = size();
  std::vector<std::int64_t> amongAll;
  amongAll.reserve(samples.size());
  for (const std::int64_t sample : samples) {
    require(0 <= sample && sample < count, "{} has {} samples, and none numbered {}", description(),
            count, sample);
    amongAll.push_back(contents_->selection ? (*contents_->selection)[sample] : sample);
  }
  const auto part = std::make_shared<Contents>(*contents_);
  part->select(std::move(amongAll));
  return Dataset(part);
}

std::pair<Dataset, Dataset> Dataset::split(double fraction, std::uint64_t seed) const {
  require(0 < fraction && fraction < 1,
          "the fraction to hold out must lie between 0 and 1, and is {}", fraction);
  const Dataset usable = data::withTargets(*this);
  const std::int64_t count = usable.size();
  const std::int64_t heldOut = std::llround(fraction * static_cast<double>(count));
  require(0 < heldOut && heldOut < count,
          "{} has {} samples, which are too few to hold out {} of them", description(), count,
          fraction);

  constexpr double bytesPerSample = 48;
  const std::string work = fmt::format("splitting the {} samples of {}", count, description());
  requireMemory(bytesPerSample * static_cast<double>(count), work);

  // Lines the classes up, each in a random order, and takes samples at even steps.
  const std::vector<double> strata = strataOf(usable);
  std::map<double, std::size_t> places;
  std::vector<std::vector<std::int64_t>> classes;
  for (const std::int64_t sample : data::shuffled(count, {seed, data::splitEpoch})) {
    const auto [place, isNew] = places.try_emplace(strata[sample], classes.size());
    if (isNew) {
      classes.emplace_back();
      data::requireRoomToGrow(classes.size(), data::bytesPerEntry, work);
    }
    classes[place->second].push_back(sample);
  }
  std::vector<std::int64_t> kept;
  std::vector<std::int64_t> taken;
  std::int64_t owed = count / 2;
  for (const std::int64_t sample : std::views::join(classes)) {
    owed += heldOut;
    (owed >= count ? taken : kept).push_back(sample);
    owed %= count;
  }
  std::ranges::sort(kept);
  std::ranges::sort(taken);
  return {usable.subset(kept), usable.subset(taken)};
}

std::vector<std::string> Dataset::classNames() const {
  const std::vector<std::string>& targets = contents_->options.targets;
  if (!contents_->table || targets.size() != 1) return contents_->classNames;
  const data::Table& table = *contents_->table;
  return targetClasses(table, targets.front(), rowsWithTargets(table, contents_->options, targets))
      .names;
}

Dataset Dataset::withClassNames(std::vector<std::string> names) const {
  require(!contents_->table, "the classes of {} are named by its target", description());
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    require(seen.insert(name).second, "{} has two classes named '{}'", description(), name);
  }
  const auto named = std::make_shared<Contents>(*contents_);
  named->classNames = std::move(names);
  return Dataset(named);
}

Arrays Dataset::arrays() const {
  require(contents_->ragged.empty(), "{} has samples of different lengths, so it is not arrays",
          description());
  Arrays arrays;
  for (const auto& [name, array] : raggedArrays()) arrays[name] = std::get<Array>(array);
  return arrays;
}

RaggedArrays Dataset::raggedArrays() const {
  require(!contents_->table && !contents_->folder,
          "{} becomes arrays only for a model; ask a Trainer for its inputs", description());
  RaggedArrays arrays;
  for (const auto& [name, source] : contents_->sources)
    arrays[name] = contents_->selected(source).whole();
  for (const auto& [name, array] : contents_->ragged)
    arrays[name] = contents_->selected(array).samples();
  return arrays;
}

std::size_t Dataset::memoryHeld() const {
  std::size_t bytes = 0;
  if (contents_->folder) bytes += contents_->folder->memoryHeld();
  if (const auto& table = contents_->table) bytes += table->memoryHeld() + mostHeldFeatures(*table);
  for (const auto& [name, source] : contents_->sources) bytes += source.memoryHeld();
  for (const auto& [name, array] : contents_->ragged) bytes += array.memoryHeld();
  return bytes;
}

const std::string& Dataset::description() const { return contents_->description; }

}  // namespace abele
