#include "data/tables/features.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/tables/cells.hpp"
#include "data/tables/dates.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

/// Reads the cells of a model's features as quantities.
class QuantityReader {
 public:
  QuantityReader(const Table& table, const TableFormat& format) : table_(table) {
    std::vector<std::size_t> numeric;
    for (const Feature& feature : format.features) {
      const std::size_t column = table.column(feature.name, "which the model needs");
      table.requireFlat(column);
      if (feature.kind == ColumnKind::Number) numeric.push_back(column);
      const bool isDate = feature.kind == ColumnKind::Date;
      places_.push_back({column, feature.kind,
                         isDate ? table.dateOrder(column, feature.dateOrder) : std::nullopt});
    }
    decimalMark_ = table.decimalMark(numeric);
  }

  std::size_t columnOf(std::size_t feature) const { return places_[feature].column; }
  std::optional<DateOrder> orderOf(std::size_t feature) const { return places_[feature].order; }

  /// Nothing for a missing value.
  std::optional<double> read(const Record& cells, std::int64_t row, std::size_t feature) const {
    const Place& place = places_[feature];
    const std::string& cell = cells[place.column];
    const std::optional<double> value = place.kind == ColumnKind::Number
                                            ? parseNumber(cell, decimalMark_)
                                            : secondsIn(cell, place.kind == ColumnKind::Date,
                                                        place.order.value_or(DateOrder::DayFirst));
    if (value || maySayMissing(cell)) return value;
    fail("{} is {}, which is not a {}; correct it, or give the column to --ignore or --categorical",
         table_.placeOf(row, place.column), cited(cell),
         place.kind == ColumnKind::Number     ? "number"
         : place.kind == ColumnKind::Time     ? "time"
         : !place.order                       ? "date"
         : place.order == DateOrder::DayFirst ? "date with the day first"
                                              : "date with the month first");
  }

 private:
  struct Place {
    std::size_t column;
    ColumnKind kind;
    std::optional<DateOrder> order;
  };

  const Table& table_;
  std::vector<Place> places_;
  char decimalMark_;
};

/// Turns rows into inputs.
class RowEncoder {
 public:
  /// Of a feature, over the rows that are encoded.
  struct Tally {
    std::int64_t gaps = 0;
    bool hasStranger = false;
  };

  RowEncoder(std::shared_ptr<const Table> table, TableFormat format)
      : table_(std::move(table)), format_(std::move(format)), quantities_(*table_, format_) {
    for (const Feature& feature : format_.features) categories_.emplace_back(feature.categories);
  }

  /// `out` holds zeros. With `tallies`, warns of the first category in each column that is new.
  void encode(const Record& cells, std::int64_t row, float* out, Tally* tallies = nullptr) const {
    for (std::size_t i = 0; i < format_.features.size(); ++i) {
      const Feature& feature = format_.features[i];
      Tally* const tally = tallies != nullptr ? tallies + i : nullptr;
      const bool isGap = feature.kind == ColumnKind::Text ? setCategory(cells, row, i, out, tally)
                                                          : setQuantity(cells, row, i, out);
      if (isGap && tally != nullptr) ++tally->gaps;
      out += feature.width();
    }
  }

  Array encode(Indices rows) const {
    const std::int64_t width = format_.width();
    const Array inputs(DataType::FLOAT, {std::ssize(rows), width});
    auto* out = inputs.data<float>();
    table_->forEach(rows, [&](std::int64_t row, const Record& cells) {
      encode(cells, row, out);
      out += width;
    });
    return inputs;
  }

 private:
  /// These return whether the value is missing.
  bool setQuantity(const Record& cells, std::int64_t row, std::size_t i, float* out) const {
    const Feature& feature = format_.features[i];
    const std::optional<double> found = quantities_.read(cells, row, i);
    const double value = found.value_or(feature.fill);
    out[0] = static_cast<float>((value - feature.mean) / feature.deviation);
    if (!std::isfinite(out[0])) {
      fail("{} is {}, which is too large for the model",
           table_->placeOf(row, quantities_.columnOf(i)), value);
    }
    if (!found && feature.marksGaps) out[1] = 1;
    return !found;
  }

  bool setCategory(const Record& cells, std::int64_t row, std::size_t i, float* out,
                   Tally* tally) const {
    const std::size_t column = quantities_.columnOf(i);
    const std::string& cell = cells[column];
    std::optional<std::int64_t> category = categories_[i].find(cell);
    const bool isGap = cell.empty() || (!category && maySayMissing(cell));
    if (isGap) category = categories_[i].find("");
    if (category) {
      out[*category] = 1;
    } else if (!isGap && tally != nullptr && !std::exchange(tally->hasStranger, true)) {
      table_->warn(fmt::format("{} is {}; the model knows only {}, and sees none of them here",
                               table_->placeOf(row, column), cited(cell),
                               cited(format_.features[i].categories)));
    }
    return isGap;
  }

  std::shared_ptr<const Table> table_;
  TableFormat format_;
  QuantityReader quantities_;
  std::vector<NameIndex> categories_;
};

void warnOfGaps(const Table& table, const TableFormat& format,
                const std::vector<RowEncoder::Tally>& tallies) {
  constexpr std::size_t mostListed = 12;
  std::int64_t total = 0;
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    total += tallies[i].gaps;
    if (tallies[i].gaps == 0 || parts.size() > mostListed) continue;
    parts.push_back(parts.size() == mostListed
                        ? "and more"
                        : fmt::format("{} in {}", tallies[i].gaps, cited(format.features[i].name)));
  }
  if (total == 0) return;
  table.warn(fmt::format("'{}': filled in {}: {}", table.path(), counted(total, "missing value"),
                         fmt::join(parts, ", ")));
}

}  // namespace

// Holding them saves a read and a parse for each row. Categories could make them far larger than
// their text.
std::size_t mostHeldFeatures(const Table& table) {
  return std::clamp<std::uint64_t>(table.textSize(), 16 << 20, 256 << 20);
}

// By Welford's method, which stays exact for columns such as timestamps.
void measure(TableFormat& format, const Table& table, Indices rows, bool rawNumbers) {
  struct Sums {
    double count = 0;
    double mean = 0;
    double squares = 0;
  };
  std::vector<Feature>& features = format.features;
  const QuantityReader quantities(table, format);
  std::vector<Sums> sums(features.size());
  table.forEach(rows, [&](std::int64_t row, const Record& cells) {
    for (std::size_t i = 0; i < features.size(); ++i) {
      if (features[i].kind == ColumnKind::Text) continue;
      const std::optional<double> value = quantities.read(cells, row, i);
      if (!value) continue;
      auto& [count, mean, squares] = sums[i];
      const double step = *value - mean;
      mean += step / ++count;
      squares += step * (*value - mean);
    }
  });
  for (std::size_t i = 0; i < features.size(); ++i) {
    Feature& feature = features[i];
    const auto& [count, mean, squares] = sums[i];
    feature.dateOrder = quantities.orderOf(i);
    feature.fill = mean;
    if (rawNumbers && feature.kind == ColumnKind::Number) continue;
    require(std::isfinite(squares), "'{}', column {} has numbers too large to standardise",
            table.path(), cited(feature.name));
    const double deviation = count > 0 ? std::sqrt(squares / count) : 0;
    feature.mean = mean;
    feature.deviation = deviation > 0 ? deviation : 1;
  }
}

Source featuresOf(const std::shared_ptr<const Table>& table, const TableFormat& format,
                  Indices rows) {
  const auto encoder = std::make_shared<const RowEncoder>(table, format);
  const std::int64_t count = table->rowCount();
  const std::int64_t width = format.width();
  const bool isHeld = std::cmp_less_equal(count, mostHeldFeatures(*table) / sizeof(float) / width);
  const Array inputs(DataType::FLOAT, {isHeld ? count : 1, width});
  std::vector<RowEncoder::Tally> tallies(format.features.size());
  table->forEach(rows, [&](std::int64_t row, const Record& cells) {
    encoder->encode(cells, row, inputs.data<float>() + (isHeld ? row * width : 0), tallies.data());
  });
  warnOfGaps(*table, format, tallies);
  if (isHeld) return Source(inputs);
  return {DataType::FLOAT,
          {count, width},
          [encoder](Indices some, std::optional<Draw>) { return encoder->encode(some); },
          table->memoryHeld()};
}

}  // namespace abele::data
