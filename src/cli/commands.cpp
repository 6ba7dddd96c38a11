#include "cli/command.hpp"

#include <algorithm>

namespace abele::cli {

void Command::add(const std::string& heading, std::vector<Flag> group) {
  for (Flag& flag : group) flags.emplace_back(std::move(flag)).heading = heading;
}

void Command::add(train::AllOptions& values, const std::vector<OptionTopic>& topics) {
  for (const train::Option& option : optionsOf(values, topics)) {
    add(option.heading, {{"--" + option.name, option.field, option.help, option.value}});
  }
}

Flag& Command::flag(const std::string& flagName) {
  return *std::ranges::find(flags, flagName, &Flag::name);
}

// Each is in a file of its own.
Command newCommand();
Command trainCommand();
Command evalCommand();
Command runCommand();
Command inspectCommand();
Command profileCommand();

std::vector<Command> allCommands() {
  return {
      newCommand(), trainCommand(), evalCommand(), runCommand(), inspectCommand(), profileCommand(),
  };
}

}  // namespace abele::cli
