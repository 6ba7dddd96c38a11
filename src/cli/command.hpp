// A command and its flags, as a plain table. Only main.cpp hands it to CLI11, whose header is slow
// to compile.

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "train/options/table.hpp"

namespace abele::cli {

using train::OptionTopic;

struct Flag {
  /// "--name", or a bare name for a positional argument.
  std::string name;
  /// A bool takes no value, and the flag of a list of names may be repeated.
  train::OptionField field;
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
  /// Called once the flags' fields are set. It owns them.
  std::function<void()> run;
  std::vector<Flag> flags = {};
  /// If set, --config may name a file that holds flags, and its path goes here.
  std::string* configPath = nullptr;
  /// Otherwise, under a launcher, rank 0 runs it alone.
  bool usesAllRanks = false;
  /// Otherwise its result is what it prints, and it fails if that is lost.
  bool writesResult = false;

  /// The help merges equal headings, and lists them in the order of their first use.
  void add(const std::string& heading, std::vector<Flag> group);
  /// Adds a flag for each option of the table that is on these topics.
  void add(train::AllOptions& values, const std::vector<OptionTopic>& topics);
  Flag& flag(const std::string& flagName);
};

/// In the order of the help. commands.cpp lists them.
std::vector<Command> allCommands();

}  // namespace abele::cli
