#include "data/bounds.hpp"

#include <bit>

#include "core/error.hpp"
#include "core/limits.hpp"

namespace abele::data {

void requireRoomToGrow(std::size_t count, std::size_t bytesEach, std::string_view what) {
  if (std::has_single_bit(count)) requireMemory(static_cast<double>(count) * bytesEach, what);
}

void requireModestJson(std::string_view text) {
  std::int64_t depth = 0;
  double values = 1;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if (c == ',' || c == '[' || c == '{') ++values;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > deepestNesting) {
      fail("its JSON is nested more than {} deep", deepestNesting);
    }
  }
  requireMemory(values * bytesPerEntry + 2.0 * text.size(), "parsing its JSON");
}

}  // namespace abele::data
