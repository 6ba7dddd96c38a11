// The flags that the commands which run a model on data share.

#pragma once

#include <string>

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

}  // namespace abele::cli
