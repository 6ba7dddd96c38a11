#include "data/rows/lines.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace abele::data {
namespace {

/// Other texts start with # too: #N/A, #ff0000, or "# of rooms" in a header.
bool startsAsComment(std::string_view text) {
  const std::string_view start = text.substr(0, 2);
  return (start == "# " && !text.starts_with("# of ")) || start == "#\n" || start == "#\r" ||
         start == "#";
}

std::string takeComment(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
  return std::string(line.substr(std::min<std::size_t>(2, line.size())));
}

}  // namespace

std::size_t Line::filled() const { return cells.size() - std::ranges::count(cells, std::string()); }

std::optional<Record> Line::commentAsCells(Dialect dialect, std::size_t width) const try {
  if (!comment) return std::nullopt;
  std::string_view text = *comment;
  Record parts;
  return takeRecord(text, dialect, parts) == width ? std::optional(parts) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // A comment may have any quotes.
}

bool LineReader::next(Line& line) {
  if (cursor_.isAtEnd()) return false;
  line.place = {cursor_.offset(), number_++};
  const std::optional<std::size_t> fields = cursor_.take([&](std::string_view& text) {
    line.startsWithQuote = text.starts_with('"');
    line.comment.reset();
    if (!startsAsComment(text)) return takeRecord(text, dialect_, line.cells);
    line.comment = takeComment(text);
    line.cells.clear();
    return std::optional<std::size_t>(0);
  });
  require(fields.has_value(), "a quote is opened and never closed");
  line.fields = *fields;
  return true;
}

Opening::Opening(const Spool& text, Rows::Place first, Dialect dialect) {
  constexpr std::size_t mostLines = 1000;
  constexpr std::size_t fewestLines = 5;
  constexpr std::uint64_t mostBytes = 1 << 16;
  LineReader reader(text, first, dialect);
  try {
    for (Line line; lines.size() < mostLines && reader.next(line);) {
      if (line.place.offset > mostBytes && lines.size() >= fewestLines) break;
      if (lines.empty() && line.comment && !line.comment->empty()) comment = line;
      if (!line.cells.empty()) lines.push_back(line);
    }
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error&) {
    return;  // In the wrong dialect, quotes seem misplaced. Reading the rows reports a real fault.
  }
}

}  // namespace abele::data
