#include "cli/command.hpp"

namespace abele::cli {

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
