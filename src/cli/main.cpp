// The abele command: flags in, a call of abele::Trainer, text out.

#include <CLI/CLI.hpp>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <limits>
#include <map>

#include "abele/trainer.hpp"
#include "abele/version.hpp"
#include "cli/progress_display.hpp"
#include "core/error.hpp"
#include "core/files.hpp"

namespace abele::cli {
namespace {

constexpr int usageStatus = 2;

const std::map<std::string, OptimizerKind> optimizers = {
    {"sgd", OptimizerKind::Sgd}, {"adam", OptimizerKind::Adam}, {"adamw", OptimizerKind::AdamW}};

const std::map<std::string, DataType> precisions = {
    {"f32", DataType::FLOAT}, {"f16", DataType::FLOAT16}, {"bf16", DataType::BFLOAT16}};

struct Arguments {
  std::string model;
  std::string data;
  std::optional<std::string> validation;
  std::string out;
  int epochs = 1;
  std::vector<std::string> outputs;
  std::optional<double> leastAccuracy;
  TrainerOptions options;
};

/// Finds out before the work is done whether its result can be kept.
void checkOut(const std::string& out, const std::vector<std::string>& mustSurvive) {
  for (const std::string& input : mustSurvive) {
    std::error_code missing;
    require(!std::filesystem::equivalent(out, input, missing),
            "--out would overwrite '{}', which is an input", input);
  }
  requireWritable(out);
}

/// Until now an interrupt ends the program, which has written nothing. From here it would leave a
/// temporary file behind, and the program is about to end anyway.
void ignoreInterrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
}

void train(const Arguments& arguments) {
  Trainer trainer(OnnxModel::load(arguments.model), arguments.options);
  checkOut(arguments.out, {arguments.data, arguments.validation.value_or("")});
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

void evaluate(const Arguments& arguments) {
  Trainer trainer(OnnxModel::load(arguments.model), arguments.options);
  const std::optional<double> least = arguments.leastAccuracy;
  require(!least || arguments.options.loss == "cross-entropy",
          "--min-accuracy applies only to cross-entropy, and the loss is '{}'",
          arguments.options.loss);
  const Metrics metrics = trainer.evaluate(Dataset::load(arguments.data));
  fmt::print("{}  {} samples  {}\n", describeQuality(metrics), metrics.samples,
             describeSpeed(metrics));
  // The margin is for rounding, and far less than one sample.
  if (least && 100 * *metrics.accuracy < *least - 1e-9) fail("the accuracy is below {}%", *least);
}

void run(const Arguments& arguments) {
  Trainer trainer(OnnxModel::load(arguments.model), arguments.options);
  checkOut(arguments.out, {arguments.model, arguments.data});
  const Arrays outputs = trainer.predict(Dataset::load(arguments.data), arguments.outputs);
  ignoreInterrupts();
  saveNpz(arguments.out, outputs);
  for (const auto& [name, array] : outputs) {
    fmt::print("{}  {} {}\n", name, array.type(), array.shape());
  }
  fmt::print("wrote {}\n", arguments.out);
}

/// A sub-command, with the flags that all have.
CLI::App& addCommand(CLI::App& app, const std::string& name, const std::string& summary,
                     void (*action)(const Arguments&), Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(name, summary);
  command.callback([action, &arguments] { action(arguments); });
  command.add_option("model", arguments.model, "The ONNX model")->type_name("FILE")->required();
  command
      .add_option("--data", arguments.data,
                  "An .npz with an array for each input of the model,\n"
                  "samples first, and 'labels' for a built-in loss")
      ->type_name("FILE")
      ->required();
  command.add_option("--batch", arguments.options.batchSize,
                     "Samples in a step [64, or the model's fixed size]");
  command.add_option("--threads", arguments.options.threads, "Threads to use [one for each core]");
  return command;
}

void addLossFlags(CLI::App& command, TrainerOptions& options) {
  command
      .add_option("--loss", options.loss,
                  "cross-entropy, mse, or the name of a scalar that\n"
                  "the model computes [cross-entropy]")
      ->type_name("NAME");
  command
      .add_option("--select", options.output,
                  "The output to compare with the labels, if the\nmodel has several")
      ->type_name("NAME");
  command.add_option("--class-axis", options.classAxis,
                     "The output's axis of classes, if shapes leave it open");
}

void addTrain(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      addCommand(app, "train", "Train a model, and save it with its new weights", train, arguments);
  TrainerOptions& options = arguments.options;
  command.add_option("--out", arguments.out, "Where to write the trained model")
      ->type_name("FILE")
      ->required();
  command.add_option("--val", arguments.validation, "Data to evaluate after each epoch")
      ->type_name("FILE");
  command.add_option("--epochs", arguments.epochs, "Passes over the data [1]");
  addLossFlags(command, options);
  command
      .add_option_function<std::string>(
          "--optimizer", [&](const std::string& name) { options.optimizer = optimizers.at(name); },
          "sgd, adam or adamw, as in PyTorch [adam]")
      ->check(CLI::IsMember(optimizers).description(""))
      ->type_name("NAME");
  command.add_option("--lr", options.learningRate, "Learning rate [0.001]");
  command.add_option("--momentum", options.momentum, "For sgd only [0]");
  command.add_option("--weight-decay", options.weightDecay, "[0.01 for adamw, and else 0]");
  command.add_option("--seed", options.seed, "For shuffling and dropout [0]")
      ->check(
          CLI::Range(std::int64_t{0}, std::numeric_limits<std::int64_t>::max()).description(""));
  command.add_option(
      "--accumulate", options.accumulation,
      "Run a batch as this many micro-batches, in less\nmemory [1, or enough for the pipeline]");
  command.add_option("--pipeline", options.pipelineStages,
                     "Split the model into stages that run at once [1]");
  command.add_option("--replicas", options.replicas,
                     "Share a batch among copies that run at once [1]");
  command.add_flag("--recompute", options.recompute,
                   "Compute activations again, and keep few of them");
  command
      .add_option_function<std::string>(
          "--precision", [&](const std::string& name) { options.precision = precisions.at(name); },
          "f32, f16 or bf16; weights stay float [f32]")
      ->check(CLI::IsMember(precisions).description(""))
      ->type_name("NAME");
}

void addEval(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      addCommand(app, "eval", "Print a model's loss and accuracy on data", evaluate, arguments);
  addLossFlags(command, arguments.options);
  command.add_option("--min-accuracy", arguments.leastAccuracy, "Fail below this percentage")
      ->check(CLI::Range(0.0, 100.0).description(""));
}

void addRun(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      addCommand(app, "run", "Run a model on data, and save its outputs", run, arguments);
  command.add_option("--out", arguments.out, "Where to write the outputs, as an .npz")
      ->type_name("FILE")
      ->required();
  command
      .add_option("--select", arguments.outputs,
                  "A tensor to compute; may be repeated [all outputs]")
      ->type_name("NAME")
      ->allow_extra_args(false);
}

int runCommandLine(int count, char** words) {
  Arguments arguments;
  CLI::App app("Trains and runs ONNX models on the CPU.", "abele");
  app.set_version_flag("--version", fmt::format("abele {}", version()));
  app.require_subcommand(0, 1);
  addTrain(app, arguments);
  addEval(app, arguments);
  addRun(app, arguments);
  app.footer(R"(Examples:
  abele train model.onnx --data train.npz --epochs 2 --out trained.onnx
  abele eval trained.onnx --data test.npz
  abele run trained.onnx --data test.npz --out outputs.npz

'abele train --help' lists a command's flags.)");

  try {
    app.parse(count, words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::cerr << "abele: error: " << error.what() << "; see --help\n";
    return usageStatus;
  }
  if (!app.get_subcommands().empty()) return EXIT_SUCCESS;
  std::cerr << app.help();
  return usageStatus;
}

}  // namespace
}  // namespace abele::cli

int main(int count, char** words) {
  try {
    return abele::cli::runCommandLine(count, words);
  } catch (const std::bad_alloc&) {
    std::cerr << "abele: error: out of memory; try a smaller --batch\n";
  } catch (const std::exception& error) {
    std::cerr << "abele: error: " << error.what() << '\n';
  }
  return EXIT_FAILURE;
}
