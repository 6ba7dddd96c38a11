// Under a launcher, rank 0 speaks for all.

#pragma once

#include <string_view>

namespace abele::cli {

/// Starts the job, if there is a launcher, and silences the other ranks.
void joinRanks();

/// Prints the error that ends the program, unless rank 0 does.
void reportError(std::string_view message);

}  // namespace abele::cli
