// The abele command: hands the table of commands to CLI11, and reports errors.

#include <CLI/CLI.hpp>

#include <charconv>
#include <iostream>
#include <limits>
#include <sstream>
#include <type_traits>

#include "abele/ranks.hpp"
#include "abele/version.hpp"
#include "cli/command.hpp"
#include "cli/config_file.hpp"
#include "cli/output.hpp"
#include "core/error.hpp"

namespace abele::cli {
namespace {

constexpr int usageStatus = 2;

/// Newer releases of CLI11 would read 0,5 as 5.
std::string refuseComma(const std::string& number) {
  if (number.find(',') == std::string::npos) return {};
  return "'" + number + "' has a comma; write decimals with a point";
}

/// CLI11 would read 010 as octal.
std::string withoutLeadingZeros(std::string number) {
  const std::size_t first = std::min(number.find_first_not_of(" \t+-"), number.size());
  while (first + 1 < number.size() && number[first] == '0' && '0' <= number[first + 1] &&
         number[first + 1] <= '9') {
    number.erase(first, 1);
  }
  return number;
}

template <class Value>
CLI::Option* addOption(CLI::App& app, const Flag& flag, Value* target) {
  CLI::Option* option = app.add_option(flag.name, *target, flag.help)->allow_extra_args(false);
  if (!std::is_convertible_v<double, Value>) return option;
  return option->check(refuseComma)->transform(withoutLeadingZeros);
}

CLI::Option* addOption(CLI::App& app, const Flag& flag, bool* target) {
  return app.add_flag(flag.name, *target, flag.help);
}

/// CLI11 would turn -1 into a large number.
CLI::Option* addOption(CLI::App& app, const Flag& flag, std::uint64_t* target) {
  const CLI::Range natural(std::int64_t{0}, std::numeric_limits<std::int64_t>::max());
  return addOption<std::uint64_t>(app, flag, target)->check(natural.description(""));
}

CLI::Option* addOption(CLI::App& app, const Flag& flag, const train::ParsedField& field) {
  const auto parse = [&flag, field](const std::string& text) {
    try {
      field.parse(text);
    } catch (const Error& error) {
      throw CLI::ValidationError(flag.name, error.what());
    }
  };
  CLI::Option* option = app.add_option_function<std::string>(flag.name, parse, flag.help);
  return field.listType.empty() ? option : option->join(',');
}

/// For a flag such as --hidden 128,64 or --input 3x32x32.
template <class Number>
  requires std::is_arithmetic_v<Number>
CLI::Option* addOption(CLI::App& app, const Flag& flag, std::vector<Number>* target) {
  const auto parse = [target](const std::string& text) {
    target->clear();
    const char* end = text.data() + text.size();
    for (const char* next = text.data(); next < end; ++next) {
      const auto [stop, error] = std::from_chars(next, end, target->emplace_back());
      require(error == std::errc() && (stop == end || *stop == ',' || *stop == 'x'),
              "'{}' is not a list of numbers such as {}", text,
              std::is_integral_v<Number> ? "32,64" : "0.5,0.4,0.4");
      if (stop == end) break;
      next = stop;
    }
  };
  return addOption(app, flag, train::ParsedField{parse});
}

class ConfigReader : public CLI::ConfigBase {
 public:
  explicit ConfigReader(const Command& command) : command_(command) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& file) const override {
    std::vector<CLI::ConfigItem> items;
    try {
      for (const auto& [name, values] : parseConfig(file, command_.flags)) {
        items.push_back({{}, name, values});
      }
    } catch (const Error& error) {
      throw CLI::ValidationError("--config", error.what());
    }
    return items;
  }

 private:
  const Command& command_;
};

void addFlags(CLI::App& app, const Command& command) {
  for (const Flag& flag : command.flags) {
    CLI::Option* option =
        std::visit([&](const auto& field) { return addOption(app, flag, field); }, flag.field);
    option->required(flag.required)->group(flag.heading);
    if (!flag.value.empty()) option->type_name(flag.value);
    if (!flag.excludes.empty()) option->excludes(flag.excludes);
  }
  if (command.configPath != nullptr) {
    app.set_config("--config", "", "A TOML file of flags, each a line such as: lr = 0.01")
        ->type_name("FILE");
    app.config_formatter(std::make_shared<ConfigReader>(command));
  }
}

/// Returns the exit status if the program ends here.
std::optional<int> parse(CLI::App& app, int count, char** words) {
  try {
    app.parse(count, words);
    return std::nullopt;
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    sayText(text.str());
    requireAllSaid();
    return EXIT_SUCCESS;
  } catch (const CLI::ParseError& error) {
    reportError(std::string(error.what()) + "; see --help");
    return usageStatus;
  }
}

int runCommandLine(int count, char** words) {
  CLI::App overview("Trains and runs ONNX models on the CPU.", "abele");
  for (const Command& command : allCommands()) {
    overview.add_subcommand(command.name, command.summary);
    if (count < 2 || command.name != words[1]) continue;
    // A program of its own, since CLI11 reads no config file for a sub-command.
    CLI::App app(command.summary, "abele " + command.name);
    addFlags(app, command);
    if (const std::optional<int> status = parse(app, count - 1, words + 1)) return *status;
    if (command.configPath != nullptr && app.count("--config") > 0) {
      *command.configPath = app.get_config_ptr()->as<std::string>();
    }
    if (command.usesAllRanks || rank() == 0) command.run();
    if (!command.writesResult) requireAllSaid();
    return EXIT_SUCCESS;
  }
  overview.set_version_flag("--version", "abele " + std::string(version()));
  overview.footer(R"(Examples:
  abele train model.onnx --data train.npz --epochs 2 --out trained.onnx
  abele eval trained.onnx --data test.npz
  abele run trained.onnx --data test.npz --out outputs.npz

'abele train --help' lists a command's flags.)");
  if (const std::optional<int> status = parse(overview, count, words)) return *status;
  if (rank() == 0) std::cerr << overview.help();
  return usageStatus;
}

}  // namespace
}  // namespace abele::cli

int main(int count, char** words) {
  abele::cli::guardStreams();
  try {
    abele::cli::joinRanks();
    return abele::cli::runCommandLine(count, words);
  } catch (const std::bad_alloc&) {
    abele::cli::reportError("out of memory; try a smaller --batch");
  } catch (const std::exception& error) {
    abele::cli::reportError(error.what());
  }
  return EXIT_FAILURE;
}
