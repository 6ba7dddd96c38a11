#include "train/losses/losses.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <ranges>

#include "core/error.hpp"
#include "data/contents.hpp"
#include "graph/onnx/names.hpp"
#include "train/losses/comparison.hpp"
#include "train/weights/classifiers.hpp"
#include "train/weights/stored_tensors.hpp"

namespace abele::train {
namespace {

struct BuiltInLoss {
  std::string_view name;
  std::unique_ptr<Loss> (*make)(Comparison, const TrainerOptions&);
  /// The activations that it applies itself, if it reads scores.
  std::array<std::string_view, 2> includes;
};

constexpr auto builtInLosses = std::to_array<BuiltInLoss>({
    {data::crossEntropyName, crossEntropy, {"Softmax", "LogSoftmax"}},
    {data::binaryCrossEntropyName, binaryCrossEntropy, {"Sigmoid"}},
    {data::squaredErrorName, meanSquaredError},
    {data::absoluteErrorName, meanAbsoluteError},
});

const BuiltInLoss* findBuiltIn(std::string_view name) {
  const auto* found = std::ranges::find(builtInLosses, name, &BuiltInLoss::name);
  return found == builtInLosses.end() ? nullptr : found;
}

/// The activation at the model's end that the loss includes, and that would act twice. Or null.
const ModelOp* includedActivation(Value output, const BuiltInLoss& loss) {
  const ModelOp* last = lastLayerOf(output);
  if (loss.includes.front().empty() || last == nullptr || !givesProbabilities(*last) ||
      !last->operand())
    return nullptr;
  const auto includesLast = [&](const BuiltInLoss& each) {
    return std::ranges::count(each.includes, plainTypeOf(*last)) > 0;
  };
  require(includesLast(loss),
          "the model ends in {}, which does not suit {}; use the loss {}, or select '{}', the "
          "scores before it",
          last->type(), loss.name, std::ranges::find_if(builtInLosses, includesLast)->name,
          last->operand()->id);
  return last;
}

void checkCrossEntropyOptions(const TrainerOptions& options) {
  const auto requireUnless = [&](bool unset, std::string_view option) {
    require(unset || options.loss == data::crossEntropyName,
            "{} applies only to {}, and the loss is '{}'", option, data::crossEntropyName,
            options.loss);
  };
  requireUnless(!options.classAxis, "a class axis");
  requireUnless(!options.ignoreIndex, "an ignored label");
  requireUnless(options.labelSmoothing == 0, "label smoothing");
  require(0 <= options.labelSmoothing && options.labelSmoothing < 1,
          "label smoothing must be at least 0 and below 1, and is {}", options.labelSmoothing);
}

class ModelsOwnLoss : public Loss {
 public:
  Values of(Value output) const override { return output; }
};

}  // namespace

Metrics Loss::measure(const Batch& batch, const std::vector<Array>& outputs) const {
  const std::vector<double> losses = outputs.front().toVector<double>();
  Metrics metrics{.loss = std::reduce(losses.begin(), losses.end()) / std::ssize(losses),
                  .samples = std::ssize(batch.samples),
                  .terms = terms(batch)};
  if (classCount() > 0) {
    std::int64_t right = 0;
    tellOutcomes(batch, outputs,
                 [&](const Outcome& each) { right += each.label == each.predicted ? 1 : 0; });
    metrics.accuracy = static_cast<double>(right) / std::max<std::int64_t>(metrics.terms, 1);
  }
  return metrics;
}

Network networkForLoss(const Model& model, const TrainerOptions& options, Mode mode) {
  checkCrossEntropyOptions(options);
  const BuiltInLoss* builtIn = findBuiltIn(options.loss);
  if (builtIn == nullptr) {
    require(makerOf(model.graph.find(options.loss)) != nullptr,
            "the loss '{}' is not {} or a tensor that the model computes; its outputs are '{}'",
            options.loss, fmt::join(data::builtInLossNames, ", "),
            fmt::join(outputNames(model.graph.outline()), "', '"));
    require(options.output.empty(),
            "selecting an output applies only to a built-in loss, and the loss is '{}'",
            options.loss);
    return {model, {options.loss}, mode};
  }
  const std::string output = selectedOutput(model.graph, options, options.loss);
  return {model, {output}, mode, includedActivation(model.graph.find(output), *builtIn)};
}

std::unique_ptr<Loss> makeLoss(const Network& network, const OutputLayout& layout,
                               const Dataset& data, const data::Samples& samples,
                               const TrainerOptions& options) {
  const TensorType output = layout.sampleType();
  require(isFloat(output.type), "a loss needs floating-point values, but '{}' is {}",
          network.outputs().front(), output.type);
  const BuiltInLoss* builtIn = findBuiltIn(options.loss);
  if (builtIn == nullptr) return std::make_unique<ModelsOwnLoss>();
  const bool isProbabilities =
      network.bypassed() == nullptr &&
      holdsProbabilities(network.model().graph.find(network.outputs().front()));
  require(!isProbabilities || options.loss != data::binaryCrossEntropyName,
          "'{}' has a probability for each class, which does not suit {}; use the loss {}",
          network.outputs().front(), options.loss, data::crossEntropyName);
  const Array labels =
      data::findArray(data, data::labelsArray, fmt::format("which {} needs", options.loss));
  return builtIn->make({.outputName = network.outputs().front(),
                        .labelsName = network.model().graph.unusedName("loss/labels"),
                        .sharesName = network.model().graph.unusedName("loss/shares"),
                        .output = output,
                        .samples = samples.count,
                        .labels = layout.samplesFirst(labels, samples.count),
                        .place = data::placeOf(data, data::labelsArray),
                        .numberOf = std::bind_front(&data::Samples::numberOf, samples),
                        .isProbabilities = isProbabilities,
                        .trains = network.mode() == Mode::Training},
                       options);
}

}  // namespace abele::train
