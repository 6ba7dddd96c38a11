#include <memory>

#include "cli/figures_display.hpp"
#include "cli/model_arguments.hpp"
#include "cli/output.hpp"
#include "cli/progress_display.hpp"
#include "core/error.hpp"
#include "data/loss_names.hpp"
#include "train/options/checks.hpp"

namespace abele::cli {
namespace {

struct EvalArguments : ModelArguments {
  std::optional<double> leastAccuracy;
  bool asJson = false;
};

void evaluate(const EvalArguments& arguments) {
  const std::optional<double> least = arguments.leastAccuracy;
  require(!least || (0 <= *least && *least <= 100),
          "--min-accuracy must be from 0 to 100, and is {}", least.value_or(0));
  OnnxModel model = OnnxModel::load(arguments.model);
  const std::string loss = train::chosenLoss(model, arguments.options.trainer);
  Trainer trainer(std::move(model), arguments.options.trainer);
  require(
      !least || data::comparesClasses(data::firstLossKind(loss)),
      "--min-accuracy applies only to cross-entropy and binary-cross-entropy, and the loss is '{}'",
      loss);
  const Metrics metrics = trainer.evaluate(arguments.loadData(data::Purpose::Evaluation));
  if (arguments.asJson) {
    sayText(toJson(metrics));
  } else {
    say("{}  {} samples  {}\n{}", describeQuality(metrics), metrics.samples, describeSpeed(metrics),
        describeFigures(metrics.figures));
  }
  // The margin is for rounding, and far less than one sample.
  if (least && 100 * *metrics.accuracy < *least - 1e-9) fail("the accuracy is below {}%", *least);
}

}  // namespace

Command evalCommand() {
  const auto arguments = std::make_shared<EvalArguments>();
  Command command{"eval", "Print a model's loss, accuracy, F1 or errors on data",
                  [arguments] { evaluate(*arguments); }};
  command.usesAllRanks = true;
  arguments->addTo(command);
  command.add("Options",
              {{"--min-accuracy", &arguments->leastAccuracy, "Fail below this percentage"},
               {"--json", &arguments->asJson, "Print the figures as JSON"}});
  command.add(arguments->options, {OptionTopic::Loss});
  return command;
}

}  // namespace abele::cli
