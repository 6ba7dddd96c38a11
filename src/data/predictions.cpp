#include "data/predictions.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "data/loss_names.hpp"
#include "data/pictures/folder.hpp"
#include "data/tables/ids.hpp"
#include "data/tables/names.hpp"

namespace abele::data {
namespace {

using Values = std::vector<double>;

/// Some columns of the file.
template <class From>
struct Part {
  Record header;
  std::function<Record(From)> cells;
};

/// A table's row keeps its index and the columns that were ignored, since those are what identifies
/// it.
Part<std::int64_t> identity(const Dataset::Contents& contents, const Preprocessing& preprocessing) {
  if (const auto& folder = contents.folder) {
    return {{"file"}, [=](std::int64_t sample) { return Record{folder->paths[sample]}; }};
  }
  if (!contents.table)
    return {{"sample"}, [](std::int64_t i) { return Record{std::to_string(i)}; }};
  const TableFormat format = preprocessing.table.value_or(TableFormat());
  const std::shared_ptr<const Table> table =
      preprocessing.table ? namedFor(format, contents.table, contents.options, false)
                          : contents.table;
  Record indices;
  for (const std::size_t i : indexColumns(*table)) indices.push_back(table->columns()[i].name);
  Record header = {"row"};
  std::vector<std::size_t> kept;
  std::set<std::size_t> seen;
  for (const Record& names : {indices, format.ignored, contents.options.ignore}) {
    for (const std::string& name : names) {
      const std::optional<std::size_t> column = table->findColumn(name);
      if (!column || !seen.insert(*column).second) continue;
      kept.push_back(*column);
      header.push_back(table->columns()[*column].name);
    }
  }
  return {header, [=](std::int64_t row) {
            const Record all = kept.empty() ? Record() : table->row(row);
            Record cells = {std::to_string(table->rowNumber(row))};
            for (const std::size_t column : kept) cells.push_back(all[column]);
            return cells;
          }};
}

Values softmax(Values scores) {
  const double most = std::ranges::max(scores);
  for (double& score : scores) score = std::exp(score - most);
  const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= sum;
  return scores;
}

Values sigmoid(Values scores) {
  for (double& score : scores) score = 1 / (1 + std::exp(-score));
  return scores;
}

Record withNumbers(Record cells, const Values& values, DataType type = DataType::FLOAT) {
  for (const double value : values) {
    const bool isNarrow = isFloat(type) && type != DataType::DOUBLE;
    cells.push_back(isNarrow ? fmt::to_string(static_cast<float>(value)) : fmt::to_string(value));
  }
  return cells;
}

Record withNames(Record header, const Record& names, std::string_view before) {
  for (const std::string& name : names) header.push_back(fmt::format("{} {}", before, name));
  return header;
}

Part<Values> meaning(DataType type, std::int64_t width, const Output& output,
                     const Preprocessing& preprocessing) {
  const bool isBinary = preprocessing.loss == binaryCrossEntropyName;
  const auto chances = [=](const Values& values) {
    return output.holdsProbabilities ? values : isBinary ? sigmoid(values) : softmax(values);
  };

  const Record& classes = preprocessing.classes;
  if (output.isFinal && isFloat(type) && std::ssize(classes) == (isBinary ? width + 1 : width)) {
    return {withNames({"predicted"}, classes, "probability of"), [=](const Values& values) {
              Values each = chances(values);
              if (isBinary) each.insert(each.begin(), 1 - each.front());
              const auto best = std::ranges::max_element(each);
              return withNumbers({std::isnan(*best) ? "" : classes[best - each.begin()]}, each);
            }};
  }
  const Record targets = preprocessing.table.value_or(TableFormat()).targets;
  if (output.isFinal && std::ssize(targets) == width) {
    return {withNames({}, targets, isBinary ? "probability of" : "predicted"),
            [=](const Values& values) {
              return withNumbers({}, isBinary ? chances(values) : values, type);
            }};
  }
  Record header;
  for (std::int64_t i = 0; i < width; ++i) header.push_back(fmt::format("{} {}", output.name, i));
  return {header, [=](const Values& values) { return withNumbers({}, values, type); }};
}

void appendRow(std::string& text, const Record& first, const Record& second) {
  for (const Record* cells : {&first, &second}) {
    for (const std::string& cell : *cells) (text += csvField(cell)) += ',';
  }
  text.back() = '\n';
}

}  // namespace

std::string predictionTable(const Dataset& data, const Array& values, const Output& output,
                            const Preprocessing& preprocessing) {
  constexpr std::int64_t widestSheet = 16384;
  require(data.size() > 0, "{} has no samples to list, since its arrays or its labels are empty",
          data.description());
  constexpr double bytesPerNumber = 16;
  requireMemory(bytesPerNumber * static_cast<double>(values.size()), "the table of predictions");
  const std::vector<std::int64_t> samples = data.contents().samples();
  const std::int64_t width = values.size() / data.size();
  require(width * data.size() == values.size() && 0 < width && width < widestSheet,
          "'{}' is {} for {} samples, which does not fit a table; write an .npz", output.name,
          values.shape(), data.size());
  const Part<std::int64_t> left = identity(data.contents(), preprocessing);
  const Part<Values> right = meaning(values.type(), width, output, preprocessing);
  const Array rows = values.reshaped({data.size(), width});

  std::string text;
  appendRow(text, left.header, right.header);
  for (std::int64_t i = 0; i < data.size(); ++i) {
    appendRow(text, left.cells(samples[i]), right.cells(rows.rows(i, i + 1).toVector<double>()));
  }
  // Without a byte-order mark, Excel takes UTF-8 for the system's old encoding.
  const bool isAscii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  return isAscii ? text : "\ufeff" + text;
}

}  // namespace abele::data
