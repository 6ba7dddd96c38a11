#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace abele::cli {

struct ConfigEntry {
  /// A flag's, without the dashes.
  std::string name;
  std::vector<std::string> values;
};

/// Reads lines of `name = value`, as in TOML without tables. CLI11's own reader cuts a string at
/// '#', and trips over a byte-order mark. An Error names the line.
std::vector<ConfigEntry> parseConfig(std::istream& file, const std::vector<Flag>& flags);

}  // namespace abele::cli
