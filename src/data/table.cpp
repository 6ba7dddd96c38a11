#include "data/table.hpp"

#include <algorithm>
#include <array>

#include "core/error_context.hpp"
#include "core/limits.hpp"
#include "core/log.hpp"
#include "core/wording.hpp"
#include "data/file.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

std::size_t filledCount(const Record& cells) {
  return cells.size() - std::ranges::count(cells, std::string());
}

std::size_t median(std::vector<std::size_t> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Names may be numbers if they count upwards, as years or pixels do.
bool holdsData(const Record& cells) {
  std::vector<double> numbers;
  for (const std::string& cell : cells) {
    for (const char mark : {'.', ','}) {
      if (const std::optional<double> number = parseNumber(cell, mark)) {
        numbers.push_back(*number);
        break;
      }
    }
  }
  const auto skips = [](double left, double right) { return right != left + 1; };
  return 2 * numbers.size() > filledCount(cells) &&
         std::ranges::adjacent_find(numbers, skips) != numbers.end();
}

/// The first word of a row that sums up the others.
bool isTotal(std::string_view cell) {
  constexpr auto words = std::to_array<std::string_view>(
      {"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "gesamtergebnis",
       "ergebnis", "somme", "suma", "somma", "totale", "totaal", "summa"});
  return std::ranges::count(words, lowerCase(std::string(cell.substr(0, cell.find(':'))))) > 0;
}

void note(std::optional<std::int64_t>& first, bool found, std::int64_t row) {
  if (found && !first) first = row;
}

}  // namespace

Table::Table(std::string path, const DataOptions& options)
    : path_(std::move(path)), decimalMark_(options.decimalMark) {
  require(!decimalMark_ || decimalMark_ == '.' || decimalMark_ == ',',
          "the decimal mark must be '.' or ',', and is '{}'", decimalMark_.value_or(' '));
  loadText(options.encoding);
  findRows();
  takeHeader();
  survey();
}

void Table::loadText(const std::string& encoding) {
  const File file(path_);
  const std::shared_ptr<const char> mapped = file.map();
  const std::string_view bytes(mapped.get(), file.size());
  const bool isUtf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  const std::string name = !encoding.empty() ? encoding : isUtf16 ? "UTF-16" : "UTF-8";
  const auto converted = std::make_shared<std::string>();
  const bool converts = name != "UTF-8";
  if (converts) requireMemory(2.0 * bytes.size(), fmt::format("converting '{}' to UTF-8", path_));
  std::int64_t line = 1;
  const bool valid = decodeText(bytes, name, [&](std::string_view piece) {
    const std::size_t zero = piece.find('\0');
    line += std::ranges::count(piece.substr(0, zero), '\n');
    require(zero == std::string_view::npos,
            "'{}' has a zero byte in line {}, so it is damaged, or needs --encoding UTF-16LE",
            path_, line);
    if (converts) *converted += piece;
  });
  text_ = converts ? *converted : bytes;
  memory_ = converts ? std::shared_ptr<const void>(converted) : mapped;
  require(valid,
          "'{}' is not {} text in line {}; save it as UTF-8, or give its encoding, as in "
          "--encoding windows-1252",
          path_, name, line);
  if (text_.starts_with("\ufeff")) text_.remove_prefix(3);
}

void Table::findRows() {
  const std::size_t lines =
      1 + std::max(std::ranges::count(text_, '\n'), std::ranges::count(text_, '\r'));
  requireMemory(static_cast<double>(lines) * sizeof(Row),
                fmt::format("listing the {} lines of '{}'", lines, path_));
  rows_.reserve(lines);

  // Excel reads such a first line, and does not show it.
  const std::size_t lineEnd = text_.find_first_of("\r\n");
  if (text_.starts_with("sep=") && lineEnd == 5) {
    delimiter_ = text_[4];
    text_.remove_prefix(text_.substr(lineEnd).starts_with("\r\n") ? 7 : 6);
  } else {
    delimiter_ = findDelimiter(text_);
  }
  Record cells;
  std::string_view rest = text_;
  for (std::int64_t number = 1; !rest.empty(); ++number) {
    const std::size_t offset = text_.size() - rest.size();
    withContext([&] { return fmt::format("'{}', row {}", path_, number); },
                [&] { takeRecord(rest, delimiter_, cells); });
    if (!cells.empty()) rows_.push_back({offset, number});
  }
  require(!rows_.empty(), "'{}' is empty", path_);
}

/// The header is the first row that is about as full as most are.
void Table::takeHeader() {
  std::vector<std::size_t> widths;
  std::vector<std::size_t> fills;
  Record cells;
  for (std::size_t i = 0; i < std::min<std::size_t>(rows_.size(), 100); ++i) {
    parse(rows_[i], cells);
    widths.push_back(cells.size());
    fills.push_back(filledCount(cells));
  }
  const std::size_t width = median(widths);
  const std::size_t fill = median(fills);
  std::size_t header = 0;
  while (header < widths.size() && (widths[header] < width || 2 * fills[header] < fill)) ++header;
  if (header == widths.size()) header = 0;

  const std::int64_t number = rows_[header].number;
  parse(rows_[header], cells);
  require(!holdsData(cells),
          "'{}', row {} holds numbers, and should be a header that names the columns", path_,
          number);
  if (header > 0) {
    logAt(LogLevel::Warning, "'{}': row {} is the header, and the text above it is not read", path_,
          number);
  }
  for (std::string& name : cells) {
    name = composed(name);
    std::ranges::replace(name, '\n', ' ');
    const bool isNamed = !name.empty();
    if (!isNamed) name = fmt::format("column {}", columns_.size() + 1);
    require(places_.emplace(name, columns_.size()).second, "'{}', row {} has two columns named {}",
            path_, number, cited(name));
    placesInLowerCase_.emplace(lowerCase(name), columns_.size());
    columns_.push_back({name, isNamed});
  }
  rows_.erase(rows_.begin(), rows_.begin() + static_cast<std::ptrdiff_t>(header) + 1);
  require(!rows_.empty(), "'{}' has a header, and no rows below it", path_);
}

void Table::survey() {
  std::vector<std::optional<double>> above(columns_.size());
  Record cells;
  for (std::int64_t row = 0; row < rowCount(); ++row) {
    const std::size_t fields = parse(rows_[row], cells);
    require(cells.size() <= columns_.size() && fields >= columns_.size(),
            "'{}', row {} has {} cell(s), and the header has {}", path_, rowNumber(row),
            std::min(fields, std::max(cells.size(), columns_.size())), columns_.size());
    cells.resize(columns_.size());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      Column& column = columns_[i];
      const std::string& cell = cells[i];
      const std::optional<double> withPoint = parseNumber(cell, '.');
      const bool hasMark = cell.find_first_of(".,") != std::string::npos;
      const std::optional<double> withComma = hasMark ? parseNumber(cell, ',') : withPoint;
      if (row + 1 == rowCount() && i == 0 && isTotal(cell) &&
          (column.numbers > 0 || filledCount(cells) < cells.size())) {
        fail("{} says {}; remove this row, which is not a sample", placeOf(row, i), cited(cell));
      }
      column.filled += cell.empty() ? 0 : 1;
      column.numbers += withPoint || withComma ? 1 : 0;
      column.numberLike += withPoint || startsLikeNumber(cell) ? 1 : 0;
      column.counts =
          column.counts && withPoint && !hasMark && (!above[i] || withPoint == *above[i] + 1);
      above[i] = withPoint;
      note(column.point, withPoint && !withComma, row);
      note(column.comma, withComma && !withPoint, row);
      note(column.ambiguous, withPoint && withComma && withPoint != withComma, row);
    }
  }
}

std::size_t Table::parse(const Row& row, Record& cells) const {
  std::string_view rest = text_.substr(row.offset);
  return takeRecord(rest, delimiter_, cells);
}

Record Table::row(std::int64_t index) const {
  Record cells;
  cells.reserve(columns_.size());
  parse(rows_[index], cells);
  cells.resize(columns_.size());
  return cells;
}

std::optional<std::size_t> Table::findColumn(const std::string& name) const {
  const std::string wanted = composed(std::string(trimmed(name)));
  if (const auto exact = places_.find(wanted); exact != places_.end()) return exact->second;
  const auto [begin, end] = placesInLowerCase_.equal_range(lowerCase(wanted));
  if (begin == end || std::next(begin) != end) return std::nullopt;
  return begin->second;
}

std::size_t Table::column(const std::string& name, std::string_view reason) const {
  if (const std::optional<std::size_t> found = findColumn(name)) return *found;
  fail("'{}' has no column {}, {}; it has {}", path_, cited(name), reason, cited(names()));
}

std::vector<std::string> Table::names() const {
  std::vector<std::string> names(columns_.size());
  std::ranges::transform(columns_, names.begin(), &Column::name);
  return names;
}

char Table::decimalMark(const std::vector<std::size_t>& columns) const {
  if (decimalMark_) return *decimalMark_;
  struct Cell {
    std::string text;
    std::string place;
  };
  const auto first = [&](const std::vector<std::size_t>& among,
                         std::optional<std::int64_t> Column::* kind) -> std::optional<Cell> {
    for (const std::size_t i : among) {
      if (const auto at = columns_[i].*kind) return Cell{row(*at)[i], placeOf(*at, i)};
    }
    return std::nullopt;
  };
  // Where these columns leave it open, the other columns of numbers may tell.
  std::vector<std::size_t> telling = columns;
  const std::optional<Cell> open = first(columns, &Column::ambiguous);
  if (open && !first(columns, &Column::point) && !first(columns, &Column::comma)) {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].numbers == rowCount()) telling.push_back(i);
    }
  }
  const std::optional<Cell> point = first(telling, &Column::point);
  const std::optional<Cell> comma = first(telling, &Column::comma);
  if (point && comma) {
    fail("{} has a decimal comma in {}, but {} has a decimal point in {}", comma->place,
         cited(comma->text), point->place, cited(point->text));
  }
  if (point || comma) return point ? '.' : ',';
  // Where commas part the cells, a point is a decimal point.
  if (open && (delimiter_ != ',' || open->text.find(',') != std::string::npos)) {
    fail("{} is {}, which could have decimals or thousands; give --decimal . or --decimal ,",
         open->place, cited(open->text));
  }
  return '.';
}

std::string Table::placeOf(std::int64_t row, std::size_t column) const {
  return fmt::format("'{}', row {}, column {}", path_, rowNumber(row),
                     cited(columns_[column].name));
}

double Table::number(const Record& cells, std::int64_t row, std::size_t column,
                     char decimalMark) const {
  const std::string& cell = cells[column];
  if (const std::optional<double> value = parseNumber(cell, decimalMark)) return *value;
  fail("{} is {}; correct it, or give the column to --ignore or --categorical",
       placeOf(row, column), cell.empty() ? "empty" : cited(cell) + ", which is not a number");
}

std::string nameIn(std::string cell) {
  const std::size_t mark = cell.find_first_not_of("-0123456789");
  // Three zeros could be thousands.
  const bool isWhole = mark != std::string::npos && mark > 0 && cell.size() - mark != 4 &&
                       (cell[mark] == '.' || cell[mark] == ',') &&
                       cell.find_first_not_of('0', mark + 1) == std::string::npos;
  if (isWhole) cell.resize(mark);
  return composed(std::move(cell));
}

}  // namespace abele::data
