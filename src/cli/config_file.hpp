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

/// Reads TOML, of which CLI11's own reader knows only a part. An Error names the line.
std::vector<ConfigEntry> parseConfig(std::istream& file, const std::vector<Flag>& flags);

}  // namespace abele::cli
