#include "data/tables/names.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/tables/ids.hpp"
#include "data/tables/targets.hpp"

namespace abele::data {
namespace {

/// The columns, in their order, of the table with no header that a model was trained on. Empty if
/// that table had a header.
Record placesIn(const TableFormat& format) {
  std::set<std::string> known(format.ignored.begin(), format.ignored.end());
  known.insert(format.targets.begin(), format.targets.end());
  for (const Feature& feature : format.features) known.insert(feature.name);
  Record names;
  while (known.contains(nameOfPlace(names.size()))) names.push_back(nameOfPlace(names.size()));
  return names.size() == known.size() ? names : Record();
}

/// Of a table that is like the one with no header that a model was trained on, but may have lost
/// its targets, or have lost or gained an index. Empty for any other.
Record namesAsInTraining(const TableFormat& format, const Table& table, const NamedColumns& named,
                         bool hasIndex, bool needsTargets) {
  const std::size_t count = table.columns().size();
  Record places = placesIn(format);
  if (places.empty()) return {};
  const bool hadIndex = std::ranges::count(format.ignored, places.front()) > 0;
  if (places.size() == count) {
    if (hadIndex || !hasIndex || needsTargets) return places;
    // It may as well have gained an index and lost its target.
    if (!named.leavesForInput(0)) return {};
    if (named.kept.empty()) warnIfLikeId(table, 0);
    return places;
  }
  if (!named.targets.empty() || !named.ignored.empty()) return {};
  if (hasIndex && !hadIndex && places.size() + 1 == count) {
    places.emplace(places.begin(), "Unnamed: 0");
  } else if (needsTargets && hadIndex) {
    places.erase(places.begin());
  } else {
    std::erase_if(places,
                  [&](const auto& name) { return std::ranges::count(format.targets, name) > 0; });
    if (places.size() == count && hadIndex && !hasIndex && table.rowCount() >= fewestTellingRows) {
      table.warn(
          fmt::format("'{}' is taken to lack the target, and its first column is not used; if it "
                      "has the target, give its place to --target",
                      table.path()));
    }
  }
  return places.size() == count ? places : Record();
}

/// Empty if the columns keep their places as names.
Record namesByOrder(const TableFormat& format, const Table& table, const DataOptions& options,
                    bool needsTargets) {
  const NamedColumns named(table, options);
  const bool hasIndex = rolesOf(table).front() == ColumnRole::Id;
  if (Record same = namesAsInTraining(format, table, named, hasIndex, needsTargets);
      !same.empty()) {
    return same == table.names() ? Record() : same;
  }

  const std::size_t count = table.columns().size();
  Record names(count);
  std::vector<std::size_t> inputs;
  for (std::size_t i = 0; i < count; ++i) {
    if (named.leavesForInput(i)) inputs.push_back(i);
    names[i] = std::to_string(i + 1);
  }
  while (inputs.size() > format.features.size() && table.columns()[inputs.back()].isPadding()) {
    inputs.pop_back();
  }
  if (hasIndex && inputs.size() == format.features.size() + 1 && inputs.front() == 0) {
    inputs.erase(inputs.begin());
  }
  if (inputs.size() != format.features.size()) {
    // An empty column that training left out is not on record.
    const auto isThere = [&](const Feature& each) {
      return each.name.starts_with("column ") && table.findColumn(each.name);
    };
    require(std::ranges::all_of(format.features, isThere),
            "'{}' has no header, and {} for a model that takes {}; give the places of any others "
            "to --target or --ignore",
            table.path(), counted(std::ssize(inputs), "column"), format.features.size());
    return {};
  }
  Record taken;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    names[inputs[i]] = taken.emplace_back(format.features[i].name);
  }
  table.warn(fmt::format("'{}': its columns are taken as {}", table.path(), cited(taken)));
  return names;
}

/// Empty if it lacks none of the model's columns, or all of them.
Record namesWithAbsentKeys(const TableFormat& format, const Table& table) {
  Record names = table.names();
  for (const Feature& feature : format.features) {
    if (!table.findColumn(feature.name)) names.push_back(feature.name);
  }
  const std::size_t absent = names.size() - table.columns().size();
  return 0 < absent && absent < format.features.size() ? names : Record();
}

}  // namespace

NamedColumns::NamedColumns(const Table& table, const DataOptions& options)
    : targets(table.columns(options.targets, targetReason)),
      ignored(table.columns(options.ignore, "which is to be ignored")),
      categorical(table.columns(options.categorical, "which is to be categorical")),
      kept(table.columns(options.keep, "which is to be kept")) {}

bool NamedColumns::leavesForInput(std::size_t column) const {
  return std::ranges::count(targets, column) + std::ranges::count(ignored, column) == 0;
}

std::shared_ptr<const Table> namedFor(const TableFormat& format,
                                      const std::shared_ptr<const Table>& table,
                                      const DataOptions& options, bool needsTargets) {
  const Record names = !table->hasHeader()  ? namesByOrder(format, *table, options, needsTargets)
                       : table->omitsGaps() ? namesWithAbsentKeys(format, *table)
                                            : Record();
  return names.empty() ? table : std::make_shared<const Table>(table->withNames(names));
}

}  // namespace abele::data
