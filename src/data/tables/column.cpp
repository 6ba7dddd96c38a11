#include "data/tables/column.hpp"

#include <algorithm>
#include <cmath>

#include "data/tables/cells.hpp"
#include "data/tables/dates.hpp"
#include "data/text.hpp"

namespace abele::data {

void Column::Readings::note(std::optional<double> first, std::optional<double> second,
                            std::int64_t row) {
  if (first == second) return;
  std::optional<std::int64_t>& found = !second ? one : !first ? other : both;
  if (!found) found = row;
}

void Column::add(const std::string& cell, std::int64_t row) {
  const std::optional<double> withPoint = parseNumber(cell, '.');
  const bool hasMark = std::ranges::any_of(cell, [](char c) { return c == '.' || c == ','; });
  const std::optional<double> withComma = hasMark ? parseNumber(cell, ',') : withPoint;
  if (!withPoint && !withComma && maySayMissing(cell)) {
    gapWords += cell.empty() ? 0 : 1;
    return;
  }
  ++filled;
  isWhole = isWhole && withPoint && std::trunc(*withPoint) == *withPoint;
  rises = rises && isWhole && withPoint > last_;
  counts = counts && rises && !hasMark && (!last_ || withPoint == *last_ + 1);
  last_ = withPoint;
  if (isWhole && withPoint) {
    least = std::min(least, *withPoint);
    most = std::max(most, *withPoint);
  }

  if (withPoint || withComma) {
    ++numbers;
    ++numberLike;
    marks.note(withPoint, withComma, row);
  } else {
    numberLike += startsLikeNumber(cell) ? 1 : 0;
    const auto isCapital = [](char c) { return 'A' <= c && c <= 'Z'; };
    codes += cell.size() == 2 && std::ranges::all_of(cell, isCapital) ? 1 : 0;
    if (const std::optional<Moment> moment = parseMoment(cell)) {
      ++(moment->hasDate ? dates : times);
      spans += moment->hasDate || cell.find(':') != std::string::npos ? 0 : 1;
      orders.note(moment->dayFirst, moment->monthFirst, row);
    }
  }
}

// A few wrong cells leave a column what it is, so that the error can name them.
ColumnKind Column::kind() const {
  if (2 * dates > filled) return ColumnKind::Date;
  if (2 * (times - spans) > filled || (times > 0 && times == filled)) return ColumnKind::Time;
  return numbers == 0 && numberLike < filled ? ColumnKind::Text : ColumnKind::Number;
}

bool Column::isGap(const std::string& cell) const {
  if (!isText()) return maySayMissing(cell);
  return saysMissing(cell) && (codes < filled || cell != "NA");
}

}  // namespace abele::data
