// What the commands that run a model on data share.

#pragma once

#include <string>
#include <vector>

#include "abele/trainer.hpp"
#include "cli/command.hpp"
#include "cli/data_flags.hpp"

namespace abele::cli {

struct ModelArguments {
  std::string model;
  std::string data;
  DataOptions dataOptions;
  TrainerOptions options;

  Dataset loadData() const { return Dataset::load(data, dataOptions); }
};

/// The model, --data and how to read it, --batch and --threads.
void addModelFlags(Command& command, ModelArguments& arguments);
void addLossFlags(Command& command, TrainerOptions& options);
/// Which weights are trained.
void addWeightFlags(Command& command, TrainerOptions& options);
/// All that decides what a step of training computes, and how.
void addTrainingStepFlags(Command& command, TrainerOptions& options);

/// Names come from the user's files, and must not steer the terminal.
std::string printable(std::string text);

/// Says what a user might not expect of the choice of weights, such as a tie.
void printWeightNotes(const OnnxModel& model, const TrainerOptions& options);

/// Finds out before the work is done whether its result, which `flag` names, can be kept.
void checkOutput(const std::string& flag, const std::string& path,
                 const std::vector<std::string>& mustSurvive);

/// Until now an interrupt ends the program, which has written nothing. From here it would leave a
/// temporary file behind, and the program is about to end anyway.
void ignoreInterrupts();

}  // namespace abele::cli
