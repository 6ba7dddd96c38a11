// Pieces of messages. Names come from strangers' files, and must not steer a terminal.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace abele {

/// One line of UTF-8, with a question mark for each control character and each stray byte.
std::string printable(std::string_view text);

/// Printable, in quotes, and cut short.
std::string cited(std::string_view text, std::size_t longest = 60);
/// The first few.
std::string cited(const std::vector<std::string>& names);

/// Such as "1 tensor" or "2 tensors".
std::string counted(std::int64_t count, std::string_view noun);

}  // namespace abele
