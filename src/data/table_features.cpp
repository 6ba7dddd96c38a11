#include "data/table_features.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/shape.hpp"
#include "core/wording.hpp"
#include "data/bounds.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

using Names = std::vector<std::string>;
using Columns = std::vector<std::size_t>;

constexpr std::string_view targetReason = "which is the target";

Columns columnsNamed(const Table& table, const Names& names, std::string_view reason) {
  Columns columns;
  for (const std::string& name : names) columns.push_back(table.column(name, reason));
  return columns;
}

bool has(const Columns& columns, std::size_t column) {
  return std::ranges::count(columns, column) > 0;
}

/// As R, pandas, databases and spreadsheets write a value that is missing.
bool saysMissing(const std::string& cell) {
  constexpr auto words =
      std::to_array<std::string_view>({"na", "n/a", "#n/a", "#nv", "nan", "null", "?"});
  return std::ranges::count(words, lowerCase(cell)) > 0;
}

/// Among other texts such a word may be meant, as NA is for North America.
void warnOfMissing(const Table& table, Columns columns) {
  for (std::int64_t row = 0; row < table.rowCount() && !columns.empty(); ++row) {
    const Record cells = table.row(row);
    std::erase_if(columns, [&](std::size_t column) {
      if (!saysMissing(cells[column])) return false;
      logAt(LogLevel::Warning, "{} is {}, which counts as a name, and not as missing",
            table.placeOf(row, column), cited(cells[column]));
      return true;
    });
  }
}

/// The sorted names in each of these columns. An empty cell is one only in those of `mayBeEmpty`.
std::vector<Names> namesIn(const Table& table, const Columns& columns, const Columns& mayBeEmpty) {
  std::vector<std::set<std::string>> found(columns.size());
  const std::string work = fmt::format("listing more of the different texts in '{}'", table.path());
  std::size_t count = 0;
  for (std::int64_t row = 0; row < table.rowCount() && !columns.empty(); ++row) {
    const Record cells = table.row(row);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (cells[columns[i]].empty() && !has(mayBeEmpty, columns[i])) {
        fail("{} is empty", table.placeOf(row, columns[i]));
      }
      if (found[i].insert(nameIn(cells[columns[i]])).second) {
        requireRoomToGrow(++count, bytesPerEntry, work);
      }
    }
  }
  std::vector<Names> names;
  for (const std::set<std::string>& each : found) {
    sortNames(names.emplace_back(each.begin(), each.end()));
  }
  return names;
}

/// Welford's method, which stays exact for columns such as timestamps.
void measure(const Table& table, Indices rows, const Columns& columns,
             const std::vector<Feature*>& features) {
  const char mark = table.decimalMark(columns);
  std::vector<double> squares(columns.size());
  double count = 0;
  for (const std::int64_t row : rows) {
    const Record cells = table.row(row);
    ++count;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const double value = table.number(cells, row, columns[i], mark);
      const double step = value - features[i]->mean;
      features[i]->mean += step / count;
      squares[i] += step * (value - features[i]->mean);
    }
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    require(std::isfinite(squares[i]), "'{}', column {} has numbers too large to standardise",
            table.path(), cited(features[i]->name));
    const double deviation = std::sqrt(squares[i] / count);
    features[i]->deviation = deviation > 0 ? deviation : 1;
  }
}

/// Turns rows into inputs.
class RowEncoder {
 public:
  RowEncoder(std::shared_ptr<const Table> table, TableFormat format)
      : table_(std::move(table)), format_(std::move(format)) {
    Columns numeric;
    for (const Feature& feature : format_.features) {
      columns_.push_back(table_->column(feature.name, "which the model needs"));
      categories_.push_back(numbered(feature.categories));
      if (feature.categories.empty()) numeric.push_back(columns_.back());
    }
    decimalMark_ = table_->decimalMark(numeric);
  }

  /// Warns of a category that the model lacks, once for each column that `warned` does not list.
  Array encode(Indices rows, std::set<std::size_t>* warned = nullptr) const {
    const Array inputs(DataType::FLOAT, {std::ssize(rows), format_.width()});
    auto* out = inputs.data<float>();
    for (const std::int64_t row : rows) {
      const Record cells = table_->row(row);
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        if (categories_[i].empty()) {
          *out++ = number(cells, row, i);
          continue;
        }
        const std::string& cell = cells[columns_[i]];
        if (const auto found = categories_[i].find(nameIn(cell)); found != categories_[i].end()) {
          out[found->second] = 1;
        } else if (cell.empty()) {
          fail("{} is empty", table_->placeOf(row, columns_[i]));
        } else if (warned != nullptr && warned->insert(i).second) {
          logAt(LogLevel::Warning, "{} is {}; the model knows only {}, and sees none of them here",
                table_->placeOf(row, columns_[i]), cited(cell),
                cited(format_.features[i].categories));
        }
        out += categories_[i].size();
      }
    }
    return inputs;
  }

 private:
  float number(const Record& cells, std::int64_t row, std::size_t i) const {
    const Feature& feature = format_.features[i];
    const double value = table_->number(cells, row, columns_[i], decimalMark_);
    const auto input = static_cast<float>((value - feature.mean) / feature.deviation);
    if (!std::isfinite(input)) {
      fail("{} is {}, which is too large for the model", table_->placeOf(row, columns_[i]), value);
    }
    return input;
  }

  std::shared_ptr<const Table> table_;
  TableFormat format_;
  Columns columns_;
  std::vector<std::map<std::string, std::int64_t>> categories_;
  char decimalMark_;
};

}  // namespace

TableFormat chooseFormat(const Table& table, const DataOptions& options, Indices rows) {
  const Columns targets = columnsNamed(table, options.targets, targetReason);
  const Columns ignored = columnsNamed(table, options.ignore, "which is to be ignored");
  const Columns categorical =
      columnsNamed(table, options.categorical, "which is to be categorical");
  TableFormat format;
  for (const std::size_t target : targets) {
    const std::string& name = table.columns()[target].name;
    require(std::ranges::count(targets, target) == 1, "the target {} is given twice", cited(name));
    format.targets.push_back(name);
  }

  format.features.reserve(table.columns().size());
  Columns numeric;
  Columns textual;
  Columns named;
  std::vector<Feature*> numericFeatures;
  std::vector<Feature*> textFeatures;
  for (std::size_t i = 0; i < table.columns().size(); ++i) {
    const Table::Column& column = table.columns()[i];
    if (has(ignored, i)) format.ignored.push_back(column.name);
    const bool isUsed = has(targets, i) || !has(ignored, i);
    if (isUsed && column.isText() && !has(categorical, i)) named.push_back(i);
    if (has(targets, i) || has(ignored, i) || column.isPadding()) continue;
    const bool isText = column.isText() || has(categorical, i);
    (isText ? textual : numeric).push_back(i);
    (isText ? textFeatures : numericFeatures)
        .push_back(&format.features.emplace_back(Feature{column.name}));
    if (column.counts && table.rowCount() >= 10) {
      logAt(LogLevel::Warning,
            "'{0}', column {1} counts the rows; if it is an id, give --ignore {1}", table.path(),
            cited(column.name));
    }
  }
  require(!format.features.empty(), "'{}' has no column that is left for the model's input",
          table.path());

  const std::vector<Names> categories = namesIn(table, textual, categorical);
  for (std::size_t i = 0; i < textual.size(); ++i) {
    const std::int64_t count = std::ssize(categories[i]);
    require(has(categorical, textual[i]) ||
                count <= std::clamp<std::int64_t>(table.rowCount() / 2, 10, 1000),
            "'{0}', column {1} has {2} different texts in {3} rows, like an id or free text; give "
            "--ignore {1}, or --categorical {1} to make an input of each",
            table.path(), cited(textFeatures[i]->name), count, table.rowCount());
    warnOfLookalikes(fmt::format("'{}', column {}", table.path(), cited(textFeatures[i]->name)),
                     categories[i]);
    textFeatures[i]->categories = categories[i];
  }
  warnOfMissing(table, named);
  if (!options.rawNumbers) measure(table, rows, numeric, numericFeatures);
  return format;
}

TableFormat amendFormat(TableFormat format, const Table& table, const DataOptions& options) {
  const Columns targets = columnsNamed(table, options.targets, targetReason);
  const Columns ignored = columnsNamed(table, options.ignore, "which is to be ignored");
  const Columns categorical =
      columnsNamed(table, options.categorical, "which is to be categorical");
  if (!options.targets.empty()) format.targets = options.targets;
  std::set<std::size_t> known;
  for (const Feature& feature : format.features) {
    const std::size_t column = table.column(feature.name, "which the model needs");
    require(!has(targets, column) && !has(ignored, column),
            "the model needs the column {} as an input", cited(feature.name));
    require(!feature.categories.empty() || !has(categorical, column),
            "the model takes the column {} as numbers, so it cannot be categorical",
            cited(feature.name));
    require(!options.rawNumbers || (feature.mean == 0 && feature.deviation == 1),
            "the model was trained on standardised numbers, so they must be standardised");
    require(known.insert(column).second,
            "two of the model's inputs would read the column {} of '{}'",
            cited(table.columns()[column].name), table.path());
  }
  known.insert(ignored.begin(), ignored.end());
  for (const Names& names : {format.targets, format.ignored}) {
    for (const std::string& name : names) {
      if (const auto column = table.findColumn(name)) known.insert(*column);
    }
  }
  Names unused;
  for (std::size_t i = 0; i < table.columns().size(); ++i) {
    const Table::Column& column = table.columns()[i];
    if (!known.contains(i) && !column.isPadding()) unused.push_back(column.name);
  }
  if (!unused.empty()) {
    logAt(LogLevel::Warning, "'{}': the model has no input for {}", table.path(), cited(unused));
  }
  return format;
}

Source featuresOf(const std::shared_ptr<const Table>& table, const TableFormat& format) {
  const auto encoder = std::make_shared<const RowEncoder>(table, format);
  const std::int64_t count = table->rowCount();
  const std::int64_t step = mostHeldFeatures / sizeof(float) / format.width();
  std::set<std::size_t> warned;
  if (count <= step) return Source(encoder->encode(axisRange(0, count), &warned));
  for (std::int64_t row = 0; row < count; ++row) encoder->encode({&row, 1}, &warned);
  return {DataType::FLOAT,
          {count, format.width()},
          [encoder](Indices rows, std::optional<Draw>) { return encoder->encode(rows); },
          table->memoryHeld()};
}

Array targetValues(const Table& table, const Names& targets) {
  const Columns columns = columnsNamed(table, targets, targetReason);
  const char mark = table.decimalMark(columns);
  const Array values(DataType::DOUBLE, {table.rowCount(), std::ssize(columns)});
  auto* out = values.data<double>();
  for (std::int64_t row = 0; row < table.rowCount(); ++row) {
    const Record cells = table.row(row);
    for (const std::size_t column : columns) *out++ = table.number(cells, row, column, mark);
  }
  return values;
}

NamedLabels targetClasses(const Table& table, const std::string& target) {
  const std::size_t column = table.column(target, targetReason);
  NamedLabels result{Array(DataType::INT64, {table.rowCount()}),
                     namesIn(table, {column}, {}).front()};
  const std::map<std::string, std::int64_t> numbers = numbered(result.names);
  for (std::int64_t row = 0; row < table.rowCount(); ++row) {
    const std::string name = nameIn(table.row(row)[column]);
    if (!table.columns()[column].isText() && saysMissing(name)) {
      fail("{} is {}, among numbers; correct it, or remove the row", table.placeOf(row, column),
           cited(name));
    }
    result.labels.data<std::int64_t>()[row] = numbers.at(name);
  }
  return result;
}

}  // namespace abele::data
