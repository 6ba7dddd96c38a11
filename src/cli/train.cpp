#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <utility>

#include "abele/inspection.hpp"
#include "abele/ranks.hpp"
#include "cli/model_flags.hpp"
#include "cli/output_files.hpp"
#include "cli/progress_display.hpp"
#include "core/byte_size.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/wording.hpp"
#include "train/run/held_signals.hpp"
#include "train/weights.hpp"

namespace abele::cli {
namespace {

struct TrainArguments : ModelArguments {
  ValidationArguments validation;
  std::string out;
  std::string report;
  std::string config;
  RunOptions run;
};

/// Finds out before the work is done whether its results can be kept.
void checkOutputs(const TrainArguments& arguments, const OnnxModel& model) {
  namespace fs = std::filesystem;
  std::map<fs::path, std::string> flags;
  const auto check = [&](const std::string& flag, const std::string& path) {
    // The trained model may take the given one's place.
    checkOutput(
        flag, path,
        {arguments.data, arguments.dataOptions.labels, arguments.validation.path,
         arguments.validation.labels, arguments.config, flag == "--out" ? "" : arguments.model});
    checkOutput(flag, path, model.dataFiles);
    if (fs::is_other(path)) return;
    const auto [other, isNew] = flags.emplace(fs::weakly_canonical(fs::absolute(path)), flag);
    require(isNew, "{} and {} are both '{}'", other->second, flag, path);
  };
  check("--out", arguments.out);
  if (!arguments.run.checkpoint.empty()) check("--checkpoint", arguments.run.checkpoint);
  if (!arguments.run.log.empty()) check("--log", arguments.run.log);
  if (!arguments.report.empty()) check("--report", arguments.report);
}

/// What a user might not expect of the choice of weights, such as a tie.
void printWeightNotes(const OnnxModel& model, const TrainerOptions& options) {
  const std::vector<WeightInfo> weights = inspect(model, options).weights;
  const auto trained = std::ranges::count_if(weights, &WeightInfo::trained);
  if (const auto frozen = std::ranges::count(weights, train::frozenReason, &WeightInfo::reason)) {
    fmt::print("training {}, with {} frozen\n", counted(trained, "tensor"), frozen);
  }
  const auto held = std::ranges::count(weights, train::inConstantNode, &WeightInfo::reason);
  if (held > 0 && trained > 0) {
    fmt::print("not training {} in Constant nodes; see --train-constants\n",
               counted(held, "tensor"));
  }
  if (const auto first = std::ranges::find_if(weights, &WeightInfo::tied); first != weights.end()) {
    const auto others = std::count_if(first + 1, weights.end(), std::mem_fn(&WeightInfo::tied));
    fmt::print("'{}' is tied among {} uses{}; see 'abele inspect' and --untie\n",
               printable(first->name), first->users.size(),
               others > 0 ? fmt::format(", and there are {} ties in all", others + 1) : "");
  }
}

void sayHowItEnded(const std::vector<Progress>& epochs, const RunOptions& run) {
  if (std::ssize(epochs) < run.epochs) {
    fmt::print("stopped early: {} with no better validation {}\n",
               *run.patience == 1 ? "an epoch" : fmt::format("{} epochs", *run.patience),
               run.monitor == Monitor::Loss ? "loss" : "accuracy");
  }
  const auto best = std::ranges::find_if(epochs.rbegin(), epochs.rend(), &Progress::best);
  if (run.keepBest && best != epochs.rend()) {
    fmt::print("kept epoch {}: validation {}\n", best->epoch, describeQuality(*best->validation));
  }
}

void sayWhatTheBudgetChose(const MemoryPlan& plan, const TrainerOptions& options) {
  fmt::print("{} micro-batch{} of {}, {} recomputation: at most {} of the memory budget of {}\n",
             plan.microBatches, plan.microBatches == 1 ? "" : "es", plan.microBatchSize,
             plan.recompute ? "with" : "without", formatByteSize(plan.peakBytes),
             formatByteSize(*options.memoryBudget));
  if (plan.changesBatchStatistics) {
    fmt::print(
        "batch norm takes its statistics from {} samples at a time, which changes the result; "
        "--accumulate 1 forbids that\n",
        plan.microBatchSize);
  }
  std::fflush(stdout);
}

void runTraining(const TrainArguments& arguments) {
  const RunOptions& run = arguments.run;
  const OnnxModel model = OnnxModel::load(arguments.model);
  Trainer trainer(model, arguments.options);
  printWeightNotes(model, arguments.options);
  if (rank() == 0) checkOutputs(arguments, model);
  const auto loaded = loadTrainingData(arguments.data, arguments.dataOptions, arguments.validation,
                                       arguments.options.seed);
  const Dataset& data = loaded.first;
  const std::optional<Dataset>& validation = loaded.second;
  const auto report = [&] {
    if (arguments.report.empty()) return;
    trainer.saveReport(arguments.report, data, validation);
    fmt::print("wrote {}\n", arguments.report);
  };

  if (run.resume && !run.checkpoint.empty() && rank() == 0) {
    fmt::print(fmt::runtime(std::filesystem::exists(run.checkpoint)
                                ? "resuming from {}\n"
                                : "starting from the beginning, as there is no {} yet\n"),
               run.checkpoint);
    std::fflush(stdout);
    removeAbandonedWrites(arguments.out);
  }
  try {
    ProgressDisplay display;
    bool isFirstStep = true;
    const auto show = [&](const Progress& progress) {
      if (std::exchange(isFirstStep, false) && trainer.memoryPlan()) {
        sayWhatTheBudgetChose(*trainer.memoryPlan(), arguments.options);
      }
      display.show(progress);
      return true;
    };
    sayHowItEnded(trainer.train(data, run, validation, show), run);
  } catch (const Divergence&) {
    report();
    throw;
  }
  {
    const train::HeldSignals held;
    trainer.save(arguments.out);
    fmt::print("wrote {}\n", arguments.out);
    std::fflush(stdout);
  }
  report();
}

void addRunFlags(Command& command, RunOptions& run) {
  using enum Schedule;
  command.add(
      "Schedule",
      {{"--schedule",
        oneOf(run.schedule, {{"constant", Constant}, {"cosine", Cosine}, {"step", Step}}),
        "constant, cosine or step [constant]", "NAME"},
       {"--warmup", &run.warmupSteps, "Raise the learning rate over the first steps [0]", "STEPS"},
       {"--min-lr", &run.minLearningRate, "Where cosine ends [0]"},
       {"--decay-every", &run.decayEvery, "How often step lowers the learning rate", "EPOCHS"},
       {"--decay-factor", &run.decayFactor, "What step multiplies it by [0.1]"},
       {"--patience", &run.patience, "Stop after so many with no better validation", "EPOCHS"},
       {"--keep-best", &run.keepBest, "Save the epoch with the best validation"},
       {"--monitor", oneOf(run.monitor, {{"loss", Monitor::Loss}, {"accuracy", Monitor::Accuracy}}),
        "What makes an epoch best: loss or accuracy [loss]", "NAME"}});
  command.add(
      "Checkpoints and reports",
      {{"--checkpoint", &run.checkpoint,
        "Save the run after each epoch, every few\nminutes, and on Ctrl-C or SIGTERM", "FILE"},
       {"--checkpoint-minutes", &run.checkpointMinutes, "The longest time between checkpoints [5]"},
       {"--resume", &run.resume, "Go on from the checkpoint, if there is one"},
       {"--allow-changes", &run.allowChanges,
        "Resume with another learning rate, schedule,\nweight decay, clipping or patience"},
       {"--log", &run.log, "Write a line of JSON for each step and epoch", "FILE"}});
}

}  // namespace

Command trainCommand() {
  const auto arguments = std::make_shared<TrainArguments>();
  Command command{"train", "Train a model, and save it with its new weights",
                  [arguments] { runTraining(*arguments); }};
  command.configPath = &arguments->config;
  command.usesAllRanks = true;
  TrainerOptions& options = arguments->options;
  addModelFlags(command, *arguments);
  command.add("Options",
              {{"--out", &arguments->out, "Where to write the trained model", "FILE", true},
               {"--epochs", &arguments->run.epochs, "Passes over the data [1]"},
               {"--seed", &options.seed, "For shuffling and dropout [0]"}});
  addTrainingDataFlags(command, arguments->dataOptions, arguments->validation);
  addTrainingStepFlags(command, options);
  command.add("Memory and speed",
              {{"--memory-budget", Parser([&options](const std::string& size) {
                  options.memoryBudget = parseByteSize(size);
                }),
                "Choose micro-batches and recomputation to stay\nwithin this, such as 800M or 2G",
                "SIZE"}});
  addRunFlags(command, arguments->run);
  command.add("Checkpoints and reports",
              {{"--report", &arguments->report, "Write a page of HTML on the run", "FILE"}});
  return command;
}

}  // namespace abele::cli
