#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <utility>

#include "abele/inspection.hpp"
#include "abele/ranks.hpp"
#include "cli/model_arguments.hpp"
#include "cli/output_files.hpp"
#include "cli/progress_display.hpp"
#include "core/byte_size.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/wording.hpp"
#include "train/run/held_signals.hpp"
#include "train/weights/choice.hpp"

namespace abele::cli {
namespace {

struct TrainArguments : ModelArguments {
  std::string val;
  std::string valLabels;
  std::optional<double> valSplit;
  std::string out;
  std::string report;
  std::string config;
};

/// The data to train on, and any to validate with.
std::pair<Dataset, std::optional<Dataset>> loadTrainingData(const TrainArguments& arguments) {
  require(arguments.val.empty() || !arguments.valSplit, "give --val or --val-split, not both");
  require(arguments.valLabels.empty() || !arguments.val.empty(), "--val-labels needs --val");
  const Dataset data = arguments.loadData();
  if (arguments.valSplit) return data.split(*arguments.valSplit, arguments.options.trainer.seed);
  if (arguments.val.empty()) return {data, std::nullopt};
  // All else is settled by the data that is trained on.
  return {data, Dataset::load(arguments.val, {.labels = arguments.valLabels,
                                              .decimalMark = arguments.options.data.decimalMark,
                                              .encoding = arguments.options.data.encoding})};
}

/// Finds out before the work is done whether its results can be kept.
void checkOutputs(const TrainArguments& arguments, const std::vector<std::string>& modelData) {
  namespace fs = std::filesystem;
  std::map<fs::path, std::string> flags;
  const auto check = [&](const std::string& flag, const std::string& path) {
    // The trained model may take the given one's place.
    checkOutput(flag, path,
                {arguments.data, arguments.options.data.labels, arguments.val, arguments.valLabels,
                 arguments.config, flag == "--out" ? "" : arguments.model});
    checkOutput(flag, path, modelData);
    if (fs::is_other(path)) return;
    const auto [other, isNew] = flags.emplace(fs::weakly_canonical(fs::absolute(path)), flag);
    require(isNew, "{} and {} are both '{}'", other->second, flag, path);
  };
  check("--out", arguments.out);
  const RunOptions& run = arguments.options.run;
  if (!run.checkpoint.empty()) check("--checkpoint", run.checkpoint);
  if (!run.log.empty()) check("--log", run.log);
  if (!arguments.report.empty()) check("--report", arguments.report);
}

/// What is trained, and where that is a guess.
void printWeightNotes(const std::vector<WeightInfo>& weights) {
  const auto tally = [&](bool trained) {
    std::int64_t tensors = 0;
    std::int64_t numbers = 0;
    for (const WeightInfo& weight : weights) {
      if (weight.trained != trained || !isFloat(weight.type)) continue;
      ++tensors;
      numbers += elementCount(weight.shape);
    }
    return fmt::format("{} of {}", counted(tensors, trained ? "weight" : "tensor"),
                       counted(numbers, "number"));
  };
  if (std::ranges::none_of(weights, &WeightInfo::trained)) return;
  const auto held = std::ranges::count(weights, train::inConstantNode, &WeightInfo::reason);
  fmt::print(
      "training {}, and leaving {}{}\n", tally(true), tally(false),
      held > 0 ? fmt::format("; --train-constants trains the {} in Constant nodes", held) : "");

  std::map<std::string, std::vector<std::string>> doubts;
  for (const WeightInfo& weight : weights) {
    if (!weight.doubt.empty()) doubts[weight.doubt].push_back(weight.name);
  }
  for (const auto& [doubt, names] : doubts)
    fmt::print("the file cannot tell: {}{} {}\n", names.size() > 1 ? "each of " : "", cited(names),
               doubt);
  std::fflush(stdout);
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
  std::fflush(stdout);
}

void runTraining(const TrainArguments& arguments) {
  const RunOptions& run = arguments.options.run;
  OnnxModel model = OnnxModel::load(arguments.model);
  const std::vector<std::string> modelData = model.dataFiles;
  Trainer trainer(std::move(model), arguments.options.trainer);
  if (rank() == 0) checkOutputs(arguments, modelData);
  // A checkpoint has a say in what is trained.
  const bool resumes = run.resume && std::filesystem::exists(run.checkpoint);
  if (!resumes) printWeightNotes(trainer.weightInfo());
  const auto loaded = loadTrainingData(arguments);
  const Dataset& data = loaded.first;
  const std::optional<Dataset>& validation = loaded.second;
  const auto report = [&] {
    if (arguments.report.empty()) return;
    trainer.saveReport(arguments.report, data, validation);
    fmt::print("wrote {}\n", arguments.report);
  };

  if (run.resume && !run.checkpoint.empty() && rank() == 0) {
    fmt::print(fmt::runtime(resumes ? "resuming from {}\n"
                                    : "starting from the beginning, as there is no {} yet\n"),
               run.checkpoint);
    std::fflush(stdout);
    removeAbandonedWrites(arguments.out);
  }
  try {
    ProgressDisplay display;
    bool isFirstStep = true;
    const auto show = [&](const Progress& progress) {
      if (std::exchange(isFirstStep, false)) {
        if (resumes) printWeightNotes(trainer.weightInfo());
        if (const auto plan = trainer.memoryPlan())
          sayWhatTheBudgetChose(*plan, arguments.options.trainer);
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

}  // namespace

Command trainCommand() {
  const auto arguments = std::make_shared<TrainArguments>();
  Command command{"train", "Train a model, and save it with its new weights",
                  [arguments] { runTraining(*arguments); }};
  command.configPath = &arguments->config;
  command.usesAllRanks = true;
  arguments->addTo(command);
  command.add("Options",
              {{"--out", &arguments->out, "Where to write the trained model", "FILE", true},
               {"--val", &arguments->val, "Data to evaluate after each epoch", "PATH"},
               {"--val-labels", &arguments->valLabels, "As --labels, for --val", "FILE"},
               {"--val-split", &arguments->valSplit,
                "Hold out this fraction of the data, in place of --val"}});
  using enum OptionTopic;
  command.add(arguments->options, {Augmentation, Loss, Weights, Update, Training, Run});
  command.add("Checkpoints and reports",
              {{"--report", &arguments->report, "Write a page of HTML on the run", "FILE"}});
  return command;
}

}  // namespace abele::cli
