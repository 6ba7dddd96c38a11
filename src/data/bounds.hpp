// Checks that the readers share, so that a small file cannot take much memory. docs/limits.md
// states them for users.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace abele::data {

/// Deflate cannot pack more than this many bytes into one.
inline constexpr std::uint64_t greatestInflation = 1032;
/// Of JSON, and of folders.
inline constexpr int deepestNesting = 64;
/// What an entry of a std::map takes, with a short name.
inline constexpr std::size_t bytesPerEntry = 128;

/// For a collection whose size is known only once it is full, and which has just grown to `count`.
/// Each time that has doubled, throws unless there is memory for as much again.
void requireRoomToGrow(std::size_t count, std::size_t bytesEach, std::string_view what);

/// Throws if the text is too deep or too large to parse.
void requireModestJson(std::string_view text);

}  // namespace abele::data
