#include "train/losses/losses.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "data/contents.hpp"
#include "data/output_labels.hpp"
#include "data/ragged_feeds.hpp"
#include "graph/onnx/names.hpp"
#include "train/losses/comparison.hpp"
#include "train/losses/function_loss.hpp"
#include "train/losses/loss_options.hpp"
#include "train/losses/loss_sum.hpp"
#include "train/losses/position_loss.hpp"
#include "train/weights/classifiers.hpp"
#include "train/weights/stored_tensors.hpp"

namespace abele::train {
namespace {

using data::NamedLoss;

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
    {data::huberName, huber},
});

const BuiltInLoss& builtIn(const NamedLoss& loss) {
  return *std::ranges::find(builtInLosses, loss.kind, &BuiltInLoss::name);
}

/// The outputs that a loss function can read.
std::vector<std::string> outputsForFunction(const ModelGraph& model,
                                            const TrainerOptions& options) {
  return options.output.empty() ? outputsWithScores(model) : data::commaSeparated(options.output);
}

/// The built-in losses that the options name, each with its output.
std::vector<NamedLoss> comparisonsIn(const ModelGraph& model, const TrainerOptions& options) {
  std::vector<NamedLoss> losses = data::lossesIn(options.loss);
  NamedLoss& first = losses.front();
  if (!data::isBuiltInLoss(first.kind)) return {};
  if (first.output.empty()) {
    first.labels = data::labelsArray;
    first.output = options.lossFunction && !options.output.empty()
                       ? outputsForFunction(model, options).front()
                       : selectedOutput(model, options, first.kind);
  } else {
    require(options.output.empty() || options.classes || options.lossFunction,
            "the losses name their outputs, so none can be selected");
  }
  return losses;
}

/// The activation at the model's end that the loss includes, and that would act twice. Or null.
const ModelOp* includedActivation(const ModelGraph& model, const NamedLoss& loss) {
  const ModelOp* last = lastLayerOf(model.find(loss.output));
  if (builtIn(loss).includes.front().empty() || last == nullptr || !givesProbabilities(*last) ||
      !last->operand())
    return nullptr;
  const auto includesLast = [&](const BuiltInLoss& each) {
    return std::ranges::count(each.includes, plainTypeOf(*last)) > 0;
  };
  require(includesLast(builtIn(loss)),
          "the model ends in {}, which does not suit {}; use the loss {}, or select '{}', the "
          "scores before it",
          last->type(), loss.kind, std::ranges::find_if(builtInLosses, includesLast)->name,
          last->operand()->id);
  return last;
}

/// Those included activations whose results no other loss needs.
std::vector<const ModelOp*> activationsToBypass(const ModelGraph& model,
                                                const std::vector<NamedLoss>& losses) {
  std::vector<const ModelOp*> activations;
  for (const NamedLoss& loss : losses) {
    const ModelOp* activation = includedActivation(model, loss);
    const auto needsIt = [&](const NamedLoss& other) {
      return includedActivation(model, other) != activation &&
             std::ranges::count(ModelPart(model, model.find(other.output)).ops, activation) > 0;
    };
    if (activation != nullptr && std::ranges::none_of(losses, needsIt))
      activations.push_back(activation);
  }
  return activations;
}

void requireOwnLoss(const ModelGraph& model, const TrainerOptions& options) {
  const bool exists = makerOf(model.find(options.loss)) != nullptr;
  require(exists || options.loss != data::functionLossName,
          "the model was trained with a loss function, which is not saved in it; give that "
          "function again, or name a loss: {}",
          fmt::join(data::builtInLossNames, ", "));
  require(exists,
          "the loss '{}' is not {} or a tensor that the model computes; its outputs are '{}'",
          options.loss, fmt::join(data::builtInLossNames, ", "),
          fmt::join(outputNames(model.outline()), "', '"));
  require(options.output.empty(),
          "selecting an output applies only to a built-in loss, and the loss is '{}'",
          options.loss);
}

/// Whether the output is probabilities as the loss gets it.
bool givesProbabilitiesTo(const NamedLoss& loss, const Network& network) {
  const ModelGraph& model = network.model().graph;
  const ModelOp* activation = includedActivation(model, loss);
  if (network.bypasses(activation) || !holdsProbabilities(model.find(loss.output))) return false;
  require(activation != nullptr || loss.kind != data::binaryCrossEntropyName,
          "'{}' has a probability for each class, which does not suit {}; use the loss {}",
          loss.output, loss.kind, data::crossEntropyName);
  return true;
}

TensorType floatOutput(const Batching& batching, const std::string& name) {
  TensorType output = batching.layoutOf(name).sampleType();
  require(isFloat(output.type), "a loss needs floating-point values, but '{}' is {}", name,
          output.type);
  return output;
}

/// Unless it names them, a loss has the labels of its output's name. The first may have the usual.
std::string labelsNameOf(const NamedLoss& loss, bool isFirst, const Dataset& data,
                         const TrainerOptions& options) {
  const bool takesUsual = isFirst && data::takesUsualLabels(options.loss, data.contents());
  return takesUsual ? data::labelsArray : loss.labelsName();
}

Labels labelsFor(const NamedLoss& loss, const std::string& name, const Dataset& data,
                 const Samples& samples, const OutputLayout& layout) {
  return {data, samples, layout, name,
          loss.labels.empty() ? fmt::format("which its loss needs unless given as {}={}@ARRAY",
                                            loss.output, loss.kind)
                              : fmt::format("which {} needs", loss.kind)};
}

/// The labels of an output that has a result for each position of ragged samples.
std::optional<data::Ragged> labelsByPosition(const std::string& output, const std::string& name,
                                             const Dataset& data, const Samples& samples,
                                             const Lengths& lengths) {
  const std::vector<Lengths::OutputAxis>& axes = lengths.axesOf(output);
  if (axes.empty() || !data.contents().has(name)) return std::nullopt;
  require(axes.size() == 1,
          "the output '{}' has {} axes that follow the samples' lengths, and a built-in loss takes "
          "one",
          output, axes.size());
  const data::Spans spans = lengths.spansOf(axes.front().index);
  const std::optional<data::Ragged> labels = findSequences(data, name, spans);
  const std::string place = data::placeOf(data, name);
  // At a fixed length, labels may have been padded by hand.
  require(labels || samples.lengths[axes.front().follows].fixed,
          "the output '{}' has a result for each position, so {} must be a list that has each "
          "sample's labels at its own length",
          output, place);
  if (labels)
    data::requireSameLengths(labels->spans, spans, place, "the output '" + output + "'", data);
  return labels;
}

class ModelsOwnLoss : public Loss {
 public:
  Values of(const OutputValues& outputs, const Batch& /*batch*/) const override {
    return outputs.begin()->second;
  }
};

}  // namespace

bool hasOwnLoss(const TrainerOptions& options) {
  return !options.lossFunction && !data::isBuiltInLoss(data::firstLossKind(options.loss));
}

Network networkForLoss(const Model& model, const TrainerOptions& options, Mode mode) {
  checkLossOptions(options);
  if (hasOwnLoss(options)) {
    requireOwnLoss(model.graph, options);
    return {model, {options.loss}, mode};
  }
  const std::vector<NamedLoss> losses = comparisonsIn(model.graph, options);
  std::vector<std::string> outputs;
  const auto include = [&](const std::string& name) {
    if (std::ranges::count(outputs, name) == 0) outputs.push_back(name);
  };
  std::ranges::for_each(losses, include, &NamedLoss::output);
  if (!options.lossFunction)
    return {model, outputs, mode, activationsToBypass(model.graph, losses)};
  require(!losses.empty() || options.loss == data::functionLossName,
          "the figures of a loss function can be those of {}, and not of '{}'",
          fmt::join(data::builtInLossNames, ", "), options.loss);
  std::ranges::for_each(outputsForFunction(model.graph, options), include);
  return {model, outputs, mode};
}

std::unique_ptr<Loss> makeLoss(const Network& network, const Batching& batching,
                               const Lengths& lengths, const Dataset& data, const Samples& samples,
                               const TrainerOptions& options, LabelScope scope) {
  if (hasOwnLoss(options)) {
    floatOutput(batching, options.loss);
    return std::make_unique<ModelsOwnLoss>();
  }
  const ModelGraph& model = network.model().graph;
  std::vector<WeightedLoss> losses;
  for (const NamedLoss& loss : comparisonsIn(model, options)) {
    TensorType output = floatOutput(batching, loss.output);
    const std::string name = labelsNameOf(loss, losses.empty(), data, options);
    const auto ragged = labelsByPosition(loss.output, name, data, samples, lengths);
    const Lengths::OutputAxis* axis = ragged ? &lengths.axesOf(loss.output).front() : nullptr;
    if (ragged) output.shape[axis->sampleAxis] = 1;
    const bool isProbabilities = givesProbabilitiesTo(loss, network);
    Comparison comparison{
        .outputName = loss.output,
        .output = output,
        .labels = ragged ? Labels(data, samples, *ragged, name)
                         : labelsFor(loss, name, data, samples, batching.layoutOf(loss.output)),
        .names = {&model, losses.size()},
        .scope = scope,
        .isProbabilities = isProbabilities,
        .trains = network.mode() == Mode::Training};
    std::unique_ptr<Loss> made = builtIn(loss).make(std::move(comparison), options);
    if (ragged) {
      made = overPositions(std::move(made),
                           {ragged->spans, axis->index, {{loss.output, axis->sampleAxis}}});
    }
    losses.push_back({std::move(made), options.lossFunction ? 0 : loss.weight});
  }
  if (options.lossFunction) {
    losses.push_back({functionLoss(options.lossFunction, network, batching, lengths, data, samples,
                                   {&model, losses.size()}),
                      1});
  }
  return sumOfLosses(std::move(losses));
}

}  // namespace abele::train
