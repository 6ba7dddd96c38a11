#pragma once

#include <filesystem>
#include <string>

#include "poplar/codelets/workshop.hpp"

namespace abele::codelets {

struct Compiled {
  /// In the cache, under a name that depends on the content alone. headers/abele/codelet_table.hpp
  /// says what it exports.
  std::filesystem::path library;
  /// The compiler's, if it had to run.
  std::string warnings;
};

Compiled compile(const Workshop& workshop, const Sources& sources);

/// Puts the bytes of a Compiled::library in the cache, and returns their path.
std::filesystem::path cached(const std::string& library);

}  // namespace abele::codelets
