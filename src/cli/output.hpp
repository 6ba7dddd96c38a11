// Under a launcher, rank 0 speaks for all.

#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

namespace abele::cli {

/// From now on a closed pipe, a closed stream or a file that is too large makes only a write fail.
void guardStreams();

/// Prints at once. If nobody is there to read it, the program goes on.
void sayText(std::string_view text);
template <class... Arguments>
void say(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  sayText(fmt::format(format, std::forward<Arguments>(arguments)...));
}
/// Throws if some of what was printed has been lost.
void requireAllSaid();

/// Starts the job, if there is a launcher, and silences the other ranks.
void joinRanks();

/// Prints the error that ends the program, unless rank 0 does.
void reportError(std::string_view message);

}  // namespace abele::cli
