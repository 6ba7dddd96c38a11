#include <fmt/core.h>

#include <memory>

#include "cli/common.hpp"
#include "cli/progress_display.hpp"

namespace abele::cli {
namespace {

struct Arguments : ModelArguments {
  std::optional<std::string> validation;
  std::string out;
  int epochs = 1;
};

void train(const Arguments& arguments) {
  Trainer trainer(OnnxModel::load(arguments.model), arguments.options);
  checkOutput("--out", arguments.out, {arguments.data, arguments.validation.value_or("")});
  const Dataset data = Dataset::load(arguments.data);
  std::optional<Dataset> validation;
  if (arguments.validation) validation = Dataset::load(*arguments.validation);

  ProgressDisplay display;
  trainer.train(data, arguments.epochs, validation, [&](const Progress& progress) {
    display.show(progress);
    return true;
  });
  ignoreInterrupts();
  trainer.save(arguments.out);
  fmt::print("wrote {}\n", arguments.out);
}

void addOptimizerFlags(Command& command, TrainerOptions& options) {
  using enum OptimizerKind;
  command.add(
      "Optimizer",
      {{"--optimizer", oneOf(options.optimizer, {{"sgd", Sgd}, {"adam", Adam}, {"adamw", AdamW}}),
        "sgd, adam or adamw, as in PyTorch [adam]", "NAME"},
       {"--lr", &options.learningRate, "Learning rate [0.001]"},
       {"--momentum", &options.momentum, "For sgd only [0]"},
       {"--weight-decay", &options.weightDecay, "[0.01 for adamw, and else 0]"}});
}

void addScalingFlags(Command& command, TrainerOptions& options) {
  command.add(
      "Memory and speed",
      {{"--accumulate", &options.accumulation,
        "Run a batch as this many micro-batches, in less\nmemory [1, or enough for the pipeline]"},
       {"--pipeline", &options.pipelineStages, "Split the model into stages that run at once [1]"},
       {"--replicas", &options.replicas, "Share a batch among copies that run at once [1]"},
       {"--recompute", &options.recompute, "Compute activations again, and keep few of them"},
       {"--precision",
        oneOf(options.precision,
              {{"f32", DataType::FLOAT}, {"f16", DataType::FLOAT16}, {"bf16", DataType::BFLOAT16}}),
        "f32, f16 or bf16; weights stay float [f32]", "NAME"}});
}

}  // namespace

void addTrainingStepFlags(Command& command, TrainerOptions& options) {
  addLossFlags(command, options);
  addWeightFlags(command, options);
  addOptimizerFlags(command, options);
  addScalingFlags(command, options);
}

Command trainCommand() {
  const auto arguments = std::make_shared<Arguments>();
  Command command{"train", "Train a model, and save it with its new weights",
                  [arguments] { train(*arguments); }};
  command.takesConfig = true;
  TrainerOptions& options = arguments->options;
  addModelFlags(command, *arguments);
  command.add("Options",
              {{"--out", &arguments->out, "Where to write the trained model", "FILE", true},
               {"--val", &arguments->validation, "Data to evaluate after each epoch", "FILE"},
               {"--epochs", &arguments->epochs, "Passes over the data [1]"},
               {"--seed", &options.seed, "For shuffling and dropout [0]"}});
  addTrainingStepFlags(command, options);
  return command;
}

}  // namespace abele::cli
