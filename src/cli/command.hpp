// A command and its flags, as a plain table. Only main.cpp hands it to CLI11, whose header is slow
// to compile.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace abele::cli {

/// Takes a flag's text. An Error that it throws is reported as a misuse of that flag.
using Parser = std::function<void(const std::string&)>;

/// Where a flag's value goes. A bool takes no value, and a vector's flag may be repeated.
using Target =
    std::variant<bool*, int*, std::int64_t*, std::uint64_t*, double*, std::string*,
                 std::optional<int>*, std::optional<std::int64_t>*, std::optional<double>*,
                 std::optional<std::string>*, std::vector<std::string>*, Parser>;

struct Flag {
  /// "--name", or a bare name for a positional argument.
  std::string name;
  Target target;
  /// Ends with the default in brackets.
  std::string help;
  /// What the help calls the value, such as FILE. Unless set, its type.
  std::string value = {};
  bool required = false;
  /// The heading that the help lists it under. Command::add sets it.
  std::string heading = {};
  /// An earlier flag that would leave this one without effect, and is refused beside it.
  std::string excludes = {};
};

struct Command {
  std::string name;
  std::string summary;
  /// Called once the flags' targets are set. It owns them.
  std::function<void()> run;
  std::vector<Flag> flags = {};
  /// If set, --config may name a file that holds flags, and its path goes here.
  std::string* configPath = nullptr;
  /// Otherwise, under a launcher, rank 0 runs it alone.
  bool usesAllRanks = false;

  /// The help merges equal headings, and lists them in the order of their first use.
  void add(const std::string& heading, std::vector<Flag> group);
};

[[noreturn]] void refuseChoice(const std::string& word, const std::vector<std::string>& choices);

/// For a flag whose value is one of some words.
template <class Value, class Choice = Value>
Parser oneOf(Value& target, std::map<std::string, Choice> choices) {
  return [&target, choices = std::move(choices)](const std::string& word) {
    std::vector<std::string> words;
    for (const auto& [name, choice] : choices) words.push_back(name);
    if (!choices.contains(word)) refuseChoice(word, words);
    target = choices.at(word);
  };
}

/// In the order of the help. commands.cpp lists them.
std::vector<Command> allCommands();

}  // namespace abele::cli
