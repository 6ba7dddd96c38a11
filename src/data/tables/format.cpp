#include "data/tables/format.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/bounds.hpp"
#include "data/tables/cells.hpp"
#include "data/tables/ids.hpp"
#include "data/tables/names.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

using Names = std::vector<std::string>;
using Columns = std::vector<std::size_t>;

constexpr std::string_view inputReason = "which the model needs";

bool has(const Columns& columns, std::size_t column) {
  return std::ranges::count(columns, column) > 0;
}

Names targetNames(const Table& table, const Columns& targets) {
  Names names;
  for (const std::size_t target : targets) {
    names.push_back(table.columns()[target].name);
    require(std::ranges::count(targets, target) == 1, "the target {} is given twice",
            cited(names.back()));
  }
  return names;
}

/// How much of a table becomes input. The first is for a model that is made to suit the table.
enum class Reading {
  Tidy,
  WithIds,
  /// Also the index, and with every word as a category of its own, such as NA or Jan 1 2024.
  Verbatim
};

class FormatChooser {
 public:
  FormatChooser(const Table& table, const DataOptions& options, Indices rows)
      : table_(table), named_(table, options), roles_(rolesOf(table)), rows_(rows) {
    for (const std::size_t i : named_.kept) {
      require(named_.leavesForInput(i),
              "the column {} cannot be kept as an input, since it is a target or is ignored",
              cited(table.columns()[i].name));
      roles_[i] = ColumnRole::Data;
    }
  }

  TableFormat choose(std::optional<std::int64_t> width) const {
    // An id may be all there is to go by, as an X that counts.
    TableFormat format =
        read(takenColumns(Reading::Tidy).empty() ? Reading::WithIds : Reading::Tidy);
    require(!format.features.empty(), "'{}' has no column that is left for the model's input",
            table_.path());
    if (width && !fit(format, *width)) {
      for (const Reading reading : {Reading::WithIds, Reading::Verbatim}) {
        TableFormat other = read(reading);
        if (!fit(other, *width)) continue;
        format = std::move(other);
        break;
      }
    }
    check(format);
    return format;
  }

 private:
  Columns takenColumns(Reading reading) const {
    Columns taken;
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      const Column& column = table_.columns()[i];
      if (!named_.leavesForInput(i) || column.isPadding()) continue;
      if (roles_[i] == ColumnRole::Data) table_.requireFlat(i);
      const bool isData = roles_[i] == ColumnRole::Data ||
                          (roles_[i] == ColumnRole::Id && reading == Reading::WithIds);
      if ((isData && column.filled > 0) || has(named_.categorical, i) ||
          (reading == Reading::Verbatim && column.filled + column.gapWords > 0)) {
        taken.push_back(i);
      }
    }
    return taken;
  }

  ColumnKind kindOf(std::size_t i, Reading reading) const {
    const Column& column = table_.columns()[i];
    const bool isWords = column.numbers == 0 && column.numberLike < column.filled + column.gapWords;
    return has(named_.categorical, i) || (reading == Reading::Verbatim && isWords)
               ? ColumnKind::Text
               : column.kind();
  }

  TableFormat read(Reading reading) const {
    const Columns columns = takenColumns(reading);
    TableFormat format{.targets = targetNames(table_, named_.targets)};
    for (const std::size_t i : columns) {
      format.features.push_back({.name = table_.columns()[i].name, .kind = kindOf(i, reading)});
    }
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      const bool isLeftOut = named_.leavesForInput(i) && !std::ranges::binary_search(columns, i);
      if (has(named_.ignored, i) || (isLeftOut && roles_[i] == ColumnRole::Id)) {
        format.ignored.push_back(table_.columns()[i].name);
      }
    }
    findCategoriesAndGaps(format.features, columns, reading);
    return format;
  }

  void findCategoriesAndGaps(std::vector<Feature>& features, const Columns& columns,
                             Reading reading) const {
    std::map<std::size_t, std::set<std::string>> open;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const bool isFull = table_.columns()[columns[i]].filled == table_.rowCount();
      if (features[i].kind == ColumnKind::Text || !isFull) open[i] = {};
    }
    if (open.empty()) return;
    const std::string work =
        fmt::format("listing more of the different texts in '{}'", table_.path());
    std::size_t count = 0;
    table_.forEach(rows_, [&](std::int64_t /*row*/, const Record& cells) {
      for (auto& [i, names] : open) {
        const std::string& cell = cells[columns[i]];
        const Column& column = table_.columns()[columns[i]];
        const bool takesWords = reading == Reading::Verbatim ||
                                (column.isText() && has(named_.categorical, columns[i]));
        const bool isGap = column.isGap(cell);
        if (features[i].kind != ColumnKind::Text) {
          features[i].marksGaps |= isGap;
        } else if (names.insert(isGap && !takesWords ? "" : nameIn(cell)).second) {
          requireRoomToGrow(++count, bytesPerEntry, work);
        }
      }
    });
    for (const auto& [i, names] : open) {
      features[i].categories.assign(names.begin(), names.end());
      sortNames(features[i].categories);
    }
  }

  /// Whether the format has this width, if need be without the marks.
  bool fit(TableFormat& format, std::int64_t width) const {
    if (format.width() == width) return true;
    if (format.width() - std::ranges::count(format.features, true, &Feature::marksGaps) != width) {
      return false;
    }
    for (Feature& feature : format.features) feature.marksGaps = false;
    table_.warn(
        fmt::format("'{}': the model has no inputs to spare, so nothing marks a missing number",
                    table_.path()));
    return true;
  }

  /// Says what is left out, and what perhaps should be.
  void check(const TableFormat& format) const {
    std::vector<const Feature*> features(roles_.size());
    for (const Feature& each : format.features)
      features[table_.column(each.name, inputReason)] = &each;
    bool leads = true;
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      const Column& column = table_.columns()[i];
      if (!named_.leavesForInput(i) || column.isPadding()) continue;
      const std::string place = fmt::format("'{}', column {}", table_.path(), cited(column.name));
      if (features[i] == nullptr) {
        warnOfLeavingOut(table_, i, roles_[i]);
        continue;
      }
      if (has(named_.categorical, i)) continue;
      if (roles_[i] != ColumnRole::Data) {
        table_.warn(
            fmt::format("{} tells the rows apart, and may give the target away; it is kept, as the "
                        "model needs it to fill its input",
                        place));
      } else if ((std::exchange(leads, false) || column.counts) && !has(named_.kept, i)) {
        warnIfLikeId(table_, i);
      }
      const std::int64_t count = std::ssize(features[i]->categories);
      require(
          count <= std::clamp<std::int64_t>(std::ssize(rows_) / 2, 10, 1000),
          "{0} has {2} different texts in {3} rows, like an id or free text; give --ignore {1}, "
          "or --categorical {1} to make an input of each",
          place, cited(column.name), count, rows_.size());
    }
    for (const Feature& each : format.features) {
      warnOfLookalikes(fmt::format("'{}', column {}", table_.path(), cited(each.name)),
                       each.categories);
    }
  }

  const Table& table_;
  NamedColumns named_;
  std::vector<ColumnRole> roles_;
  Indices rows_;
};

}  // namespace

TableFormat chooseFormat(const Table& table, const DataOptions& options, Indices rows,
                         std::optional<std::int64_t> width) {
  return FormatChooser(table, options, rows).choose(width);
}

TableFormat amendFormat(TableFormat format, const Table& table, const DataOptions& options) {
  const NamedColumns named(table, options);
  if (!named.targets.empty()) format.targets = targetNames(table, named.targets);
  std::set<std::size_t> known;
  for (const Feature& feature : format.features) {
    const std::size_t column = table.column(feature.name, inputReason);
    require(named.leavesForInput(column), "the model needs the column {} as an input",
            cited(feature.name));
    require(feature.kind == ColumnKind::Text || !has(named.categorical, column),
            "the model takes the column {} as numbers, so it cannot be categorical",
            cited(feature.name));
    require(!options.rawNumbers || feature.kind != ColumnKind::Number ||
                (feature.mean == 0 && feature.deviation == 1),
            "the model was trained on standardised numbers, so they must be standardised");
    require(known.insert(column).second,
            "two of the model's inputs would read the column {} of '{}'",
            cited(table.columns()[column].name), table.path());
  }
  for (const std::size_t column : named.kept) {
    require(known.contains(column), "the model has no input for {}, so that cannot be kept",
            cited(table.columns()[column].name));
  }
  known.insert(named.ignored.begin(), named.ignored.end());
  for (const Names& names : {format.targets, format.ignored}) {
    for (const std::string& name : names) {
      if (const auto column = table.findColumn(name)) known.insert(*column);
    }
  }
  const Columns indices = indexColumns(table);
  Names unused;
  for (std::size_t i = 0; i < table.columns().size(); ++i) {
    if (known.contains(i) || table.columns()[i].isPadding()) continue;
    if (std::ranges::binary_search(indices, i)) {
      warnOfLeavingOut(table, i, ColumnRole::Index);
    } else {
      unused.push_back(table.columns()[i].name);
    }
  }
  if (!unused.empty()) {
    table.warn(fmt::format("'{}': the model has no input for {}", table.path(), cited(unused)));
  }
  return format;
}

}  // namespace abele::data
