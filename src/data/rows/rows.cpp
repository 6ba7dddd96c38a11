#include "data/rows/rows.hpp"

#include "data/bounds.hpp"

namespace abele::data {

void Rows::forEach(Indices rows, std::size_t width, const Visitor& visit) const {
  const auto endOf = [&](std::int64_t row) {
    return row + 1 < std::ssize(places) ? places[row + 1].offset : text.size();
  };
  std::string buffer;
  Record cells;
  while (!rows.empty()) {
    // Rows that follow each other closely are read at once.
    const std::uint64_t start = places[rows.front()].offset;
    std::size_t count = 1;
    while (count < rows.size() && rows[count] > rows[count - 1] &&
           rows[count] <= rows[count - 1] + 16 && endOf(rows[count]) <= start + Spool::blockSize) {
      ++count;
    }
    const std::string_view block = text.view(start, endOf(rows[count - 1]) - start, buffer);
    for (const std::int64_t row : rows.first(count)) {
      std::string_view rest = block.substr(places[row].offset - start);
      takeRecord(rest, dialect, cells);
      cells.resize(width);
      visit(row, cells);
    }
    rows = rows.subspan(count);
  }
}

void Rows::append(const Record& cells) {
  std::string line;
  for (const std::string& cell : cells) {
    appendField(line, cell);
    line += ',';
  }
  places.push_back({text.size(), std::ssize(places) + 1});
  requireRoomToGrow(places.size(), 2 * sizeof(Place), "listing more of the rows");
  if (!line.empty()) line.back() = '\n';
  text.append(line);
}

}  // namespace abele::data
