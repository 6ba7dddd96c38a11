#include "cli/command.hpp"

#include "core/error.hpp"

namespace abele::cli {

void Command::add(const std::string& heading, std::vector<Flag> group) {
  for (Flag& flag : group) {
    flag.heading = heading;
    flags.push_back(std::move(flag));
  }
}

void refuseChoice(const std::string& word, const std::vector<std::string>& choices) {
  fail("'{}' is not one of {}", word, fmt::join(choices, ", "));
}

}  // namespace abele::cli
