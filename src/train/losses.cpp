#include "train/losses.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <ranges>

#include "core/error.hpp"
#include "data/contents.hpp"
#include "data/preprocessing.hpp"
#include "train/comparison.hpp"
#include "train/final_nodes.hpp"
#include "train/model_edits.hpp"

namespace abele::train {
namespace {

struct BuiltInLoss {
  std::string_view name;
  std::unique_ptr<Loss> (*make)(Comparison, const TrainerOptions&);
  /// The activations that it applies itself, if it reads scores.
  std::array<std::string_view, 2> includes;
};

constexpr auto builtInLosses = std::to_array<BuiltInLoss>({
    {crossEntropyName, crossEntropy, {"Softmax", "LogSoftmax"}},
    {binaryCrossEntropyName, binaryCrossEntropy, {"Sigmoid"}},
    {"mse", meanSquaredError},
    {"l1", meanAbsoluteError},
});

const BuiltInLoss* findBuiltIn(std::string_view name) {
  const auto* found = std::ranges::find(builtInLosses, name, &BuiltInLoss::name);
  return found == builtInLosses.end() ? nullptr : found;
}

/// An activation that the loss includes is taken off the model's end, since it would act twice.
OnnxModel withScoresAs(const std::string& output, OnnxModel model, const BuiltInLoss& loss) {
  OnnxNode* last = sourceOf(output, model.graph);
  if (loss.includes.front().empty() || last == nullptr || !givesProbabilities(*last)) return model;
  const auto includesLast = [&](const BuiltInLoss& each) {
    return std::ranges::count(each.includes, last->type) > 0;
  };
  require(includesLast(loss),
          "the model ends in {}, which does not suit {}; use the loss {}, or select '{}', the "
          "scores before it",
          last->type, loss.name, std::ranges::find_if(builtInLosses, includesLast)->name,
          last->inputs.front());
  *last = {
      .type = "Identity", .inputs = last->inputs, .outputs = last->outputs, .name = last->name};
  return model;
}

void checkCrossEntropyOptions(const TrainerOptions& options) {
  const auto requireUnless = [&](bool unset, std::string_view option) {
    require(unset || options.loss == crossEntropyName,
            "{} applies only to {}, and the loss is '{}'", option, crossEntropyName, options.loss);
  };
  requireUnless(!options.classAxis, "a class axis");
  requireUnless(!options.ignoreIndex, "an ignored label");
  requireUnless(options.labelSmoothing == 0, "label smoothing");
  require(0 <= options.labelSmoothing && options.labelSmoothing < 1,
          "label smoothing must be at least 0 and below 1, and is {}", options.labelSmoothing);
}

class ModelsOwnLoss : public Loss {
 public:
  ModelsOwnLoss(const Network& network, const TensorType& output) : network_(network) {
    require(elementCount(output.shape) == 1, "a loss must be one number, but '{}' is {}",
            network.outputs().front(), output.shape);
  }

  OnnxModel model(std::int64_t /*size*/) const override { return network_.model(); }

 private:
  const Network& network_;
};

}  // namespace

Metrics Loss::measure(const Batch& batch, const std::vector<Array>& outputs) const {
  const std::vector<double> losses = outputs.front().toVector<double>();
  Metrics metrics{.loss = std::reduce(losses.begin(), losses.end()) / std::ssize(losses),
                  .samples = std::ssize(batch.samples),
                  .terms = terms(batch)};
  if (classCount() > 0) {
    const auto right = std::ranges::count_if(
        guesses(batch, outputs), [](const Guess& each) { return each.label == each.predicted; });
    metrics.accuracy = static_cast<double>(right) / std::max<std::int64_t>(metrics.terms, 1);
  }
  return metrics;
}

std::string chosenLoss(const OnnxModel& model, const TrainerOptions& options) {
  if (!options.loss.empty()) return options.loss;
  // The record is of the head that `classes` replaces.
  const std::string recorded = options.classes ? "" : preprocessingOf(model).loss;
  return recorded.empty() ? std::string(crossEntropyName) : recorded;
}

std::string selectedOutput(const OnnxModel& model, const TrainerOptions& options,
                           std::string_view user) {
  if (!options.output.empty()) return options.output;
  const std::vector<std::string> outputs = outputNames(model);
  require(outputs.size() == 1, "{} needs one output, and the model has {}: {}; select one", user,
          outputs.size(), outputs);
  return outputs.front();
}

Network networkForLoss(const OnnxModel& model, const TrainerOptions& options, Mode mode) {
  checkCrossEntropyOptions(options);
  const BuiltInLoss* builtIn = findBuiltIn(options.loss);
  if (builtIn == nullptr) {
    require(computes(model, options.loss),
            "the loss '{}' is not {} or a tensor that the model computes; its outputs are '{}'",
            options.loss, fmt::join(std::views::transform(builtInLosses, &BuiltInLoss::name), ", "),
            fmt::join(outputNames(model), "', '"));
    require(options.output.empty(),
            "selecting an output applies only to a built-in loss, and the loss is '{}'",
            options.loss);
    return {model, {options.loss}, mode};
  }
  const std::string output = selectedOutput(model, options, options.loss);
  return {withScoresAs(output, model, *builtIn), {output}, mode};
}

std::unique_ptr<Loss> makeLoss(const Network& network, const TensorType& output,
                               const Dataset& data, const Samples& samples,
                               const TrainerOptions& options) {
  require(isFloat(output.type), "a loss needs floating-point values, but '{}' is {}",
          network.outputs().front(), output.type);
  const BuiltInLoss* builtIn = findBuiltIn(options.loss);
  if (builtIn == nullptr) return std::make_unique<ModelsOwnLoss>(network, output);
  return builtIn->make(
      {.network = network,
       .output = output,
       .samples = samples.count,
       .labels = findArray(data, labelsArray, fmt::format("which {} needs", options.loss)),
       .place = placeOf(data, labelsArray),
       .numberOf = std::bind_front(&Samples::numberOf, samples)},
      options);
}

}  // namespace abele::train
