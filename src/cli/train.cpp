#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <utility>

#include "abele/inspection.hpp"
#include "abele/ranks.hpp"
#include "cli/model_arguments.hpp"
#include "cli/output.hpp"
#include "cli/output_files.hpp"
#include "cli/progress_display.hpp"
#include "core/byte_size.hpp"
#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/files_read.hpp"
#include "data/first_reading.hpp"
#include "graph/onnx/saving.hpp"
#include "train/figures/monitoring.hpp"
#include "train/run/checkpoint.hpp"
#include "train/run/run_files.hpp"
#include "train/steps/finite_data.hpp"
#include "train/weights/choice.hpp"

namespace abele::cli {
namespace {

struct TrainArguments : ModelArguments {
  std::string val;
  std::string valLabels;
  std::optional<double> valSplit;
  std::string report;
  std::string config;
};

/// The data to train on, and any to validate with.
std::pair<Dataset, std::optional<Dataset>> loadTrainingData(const TrainArguments& arguments) {
  require(arguments.val.empty() || !arguments.valSplit, "give --val or --val-split, not both");
  require(arguments.valLabels.empty() || !arguments.val.empty(), "--val-labels needs --val");
  const Dataset data = arguments.loadData();
  if (arguments.valSplit) {
    const Dataset all = data::partFor(data, data::Purpose::Training);
    const auto choices = train::choicesToResume(arguments.options.run);
    const bool isFirstRelease = choices && choices->rules == train::WeightRules::Guesses;
    return (isFirstRelease ? data::asFirstRead(all) : all)
        .split(*arguments.valSplit, arguments.options.trainer.seed);
  }
  if (arguments.val.empty()) return {data, data::ownValidation(data)};
  // All else is settled by the data that is trained on.
  return {data, Dataset::load(arguments.val, {.labels = arguments.valLabels,
                                              .decimalMark = arguments.options.data.decimalMark,
                                              .encoding = arguments.options.data.encoding,
                                              .dateOrder = arguments.options.data.dateOrder,
                                              .header = arguments.options.data.header})};
}

/// The Trainer would refuse the same, but it knows of no config file and not yet of the report.
void checkOutputs(const TrainArguments& arguments, UsedFiles used, const Dataset& data,
                  const std::optional<Dataset>& validation) {
  used.addInput(arguments.config);
  data::addFilesOf(data, used);
  if (validation) data::addFilesOf(data::partFor(*validation, data::Purpose::Validation), used);
  const RunOptions& run = arguments.options.run;
  checkOutput(used, "--out", run.out, UsedFiles::Content::Model);
  for (const auto& [flag, path] :
       {std::pair(run.checkpoint.empty() ? "the checkpoint" : "--checkpoint",
                  train::checkpointOf(run)),
        std::pair("--log", run.log), std::pair("--report", arguments.report)}) {
    if (!path.empty()) checkOutput(used, flag, path);
  }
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
  say("training {}, and leaving {}{}\n", tally(true), tally(false),
      held > 0 ? fmt::format("; --train-constants trains the {} in Constant nodes", held) : "");

  std::map<std::string, std::vector<std::string>> doubts;
  for (const WeightInfo& weight : weights) {
    if (!weight.doubt.empty()) doubts[weight.doubt].push_back(weight.name);
  }
  for (const auto& [doubt, names] : doubts)
    say("the file cannot tell: {}{} {}\n", names.size() > 1 ? "each of " : "", cited(names), doubt);
}

void sayHowItEnded(std::int64_t epochs, const std::optional<Progress>& best,
                   const RunOptions& run) {
  if (epochs < run.epochs) {
    const std::string waited = run.validateEvery    ? counted(*run.patience, "validation")
                               : *run.patience == 1 ? "an epoch"
                                                    : counted(*run.patience, "epoch");
    say("stopped early: {} with no better validation {}\n", waited, train::monitoredTitle(run));
  }
  if (!run.keepBest || !best) return;
  say("kept {}epoch {}: validation {}{}\n",
      best->endsEpoch() ? "" : fmt::format("step {} in ", best->step), best->epoch,
      describeQuality(*best->validation), describeMonitored(*best->validation, run));
}

void sayWhatTheBudgetChose(const MemoryPlan& plan, const TrainerOptions& options) {
  say("{} micro-batch{} of {}, {} recomputation: at most {} of the memory budget of {}\n",
      plan.microBatches, plan.microBatches == 1 ? "" : "es", plan.microBatchSize,
      plan.recompute ? "with" : "without", formatByteSize(plan.peakBytes),
      formatByteSize(*options.memoryBudget));
}

void runTraining(const TrainArguments& arguments) {
  const RunOptions& run = arguments.options.run;
  OnnxModel model = OnnxModel::load(arguments.model);
  UsedFiles modelFiles = filesOf(model);
  Trainer trainer(std::move(model), arguments.options.trainer);
  const auto loaded = loadTrainingData(arguments);
  const Dataset& data = loaded.first;
  const std::optional<Dataset>& validation = loaded.second;
  if (rank() == 0) checkOutputs(arguments, std::move(modelFiles), data, validation);
  // A checkpoint has a say in what is trained.
  const std::string checkpoint = train::checkpointOf(run);
  const bool resumes = run.resume && std::filesystem::exists(checkpoint);
  if (!resumes) printWeightNotes(trainer.weightInfo());
  const auto report = [&] {
    if (arguments.report.empty()) return;
    trainer.saveReport(arguments.report, data, validation);
    say("wrote {}\n", arguments.report);
  };

  if (resumes) say("resuming from {}\n", checkpoint);
  if (run.resume && !resumes && !checkpoint.empty())
    say("starting from the beginning, as there is no {} yet\n", checkpoint);
  try {
    ProgressDisplay display(run);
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
    const std::vector<Progress> epochs = trainer.train(data, run, validation, show);
    sayHowItEnded(std::ssize(epochs), trainer.best(), run);
  } catch (const train::DataNotFinite&) {
    throw;  // A report would have nothing to add.
  } catch (const Divergence&) {
    report();
    throw;
  }
  say("wrote {}\n", run.out);
  report();
}

}  // namespace

Command trainCommand() {
  const auto arguments = std::make_shared<TrainArguments>();
  Command command{"train", "Train a model, and save it with its new weights",
                  [arguments] { runTraining(*arguments); }};
  command.configPath = &arguments->config;
  command.usesAllRanks = true;
  command.writesResult = true;
  arguments->addTo(command);
  command.add("Options", {{"--val", &arguments->val, "Data to evaluate after each epoch", "PATH"},
                          {"--val-labels", &arguments->valLabels, "As --labels, for --val", "FILE"},
                          {"--val-split", &arguments->valSplit,
                           "Hold out this fraction of the data, in place of --val"}});
  using enum OptionTopic;
  command.add(arguments->options, {Augmentation, Loss, Weights, Update, Training, Run});
  command.flag("--out").required = true;
  command.add("Checkpoints and reports",
              {{"--report", &arguments->report, "Write a page of HTML on the run", "FILE"}});
  return command;
}

}  // namespace abele::cli
