#include "train/weights.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>

#include "core/error.hpp"
#include "graph/ir/import.hpp"
#include "graph/ir/inline_calls.hpp"
#include "graph/onnx/names.hpp"
#include "graph/onnx/ties.hpp"
#include "train/fixed_values.hpp"
#include "train/head.hpp"
#include "train/losses.hpp"
#include "train/model_edits.hpp"

namespace abele::train {
namespace {

using Names = std::set<std::string>;

constexpr std::string_view runningStatistic = "a running statistic";

/// Exports have hundreds of scalars in Constant nodes, and none is a weight.
Array floatsHeldBy(const OnnxNode& node) {
  const Array value = valueHeldBy(node);
  return isFloat(value.type()) && !value.shape().empty() ? value : Array();
}

bool stopsGradients(const OnnxNode& node) {
  return isOneOf(node, {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN",
                        "IsInf", "ArgMax", "ArgMin", "Detach"});
}

/// The tensors from which a gradient could flow to an output, or to the tensor that is the loss.
Names reachingLoss(const OnnxModel& model, const TrainerOptions& options) {
  Names reaching{chosenLoss(model, options), options.output};
  for (const OnnxValue& output : model.graph.outputs) reaching.insert(output.name);
  const auto reaches = [&](const std::string& name) {
    return !name.empty() && reaching.contains(name);
  };
  for (const OnnxNode& node : std::views::reverse(model.graph.nodes)) {
    if (stopsGradients(node) || std::ranges::none_of(node.outputs, reaches)) continue;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (!Use{&node, i}.readsOnlyShapeOrType()) reaching.insert(node.inputs[i]);
    }
    for (const OnnxGraph* subgraph : node.subgraphs()) reaching.merge(namesCapturedBy(*subgraph));
  }
  return reaching;
}

/// A model's stored tensors, with those marked as trained that are unless the options say so.
class Survey {
 public:
  Survey(const OnnxModel& model, const TrainerOptions& options)
      : uses_(model.graph),
        settings_(staticInputsOf(model.graph, model.opsets)),
        reaching_(reachingLoss(model, options)) {
    for (const auto& [name, value, rest] : model.graph.initializers) add(name, value, "");
    for (const OnnxNode& node : model.graph.nodes) {
      const Array value = floatsHeldBy(node);
      if (value) add(node.outputs[0], value, inConstantNode);
      forNodesWithin(node, [&](const OnnxNode& each) {
        for (const OnnxGraph* subgraph : each.subgraphs()) {
          for (const auto& [name, inner, rest] : subgraph->initializers) {
            describe(name, inner).reason = "in a subgraph";
          }
        }
      });
    }
  }

  std::vector<WeightInfo> weights;
  /// Those that could be trained, if they are not by default.
  Names trainable;

 private:
  WeightInfo& describe(const std::string& name, const Array& value) {
    WeightInfo weight{name, value.type(), value.shape()};
    for (const Use& use : uses_.of(name, onlyConverts)) weight.users.push_back(labelOf(*use.node));
    weight.aliases = uses_.aliasesOf(name);
    return weights.emplace_back(std::move(weight));
  }

  void add(const std::string& name, const Array& value, std::string_view lastReason) {
    WeightInfo& weight = describe(name, value);
    weight.tied = uses_.isTied(name);
    weight.reason = whyNever(name, value);
    if (!weight.reason.empty()) return;
    trainable.insert(name);
    weight.reason = kindOfFixedValue(name, value, uses_);
    if (weight.reason.empty()) weight.reason = lastReason;
    weight.trained = weight.reason.empty();
  }

  std::string_view whyNever(const std::string& name, const Array& value) const {
    if (!value) return "of a type that Abele lacks";
    if (!isFloat(value.type())) return "not floating point";
    if (value.size() == 0) return "empty";
    if (settings_.contains(name)) return "a setting of an operator";
    const std::vector<Use> readers = uses_.of(name, onlyConverts);
    if (std::ranges::any_of(readers, &Use::isRunningStatistic)) return runningStatistic;
    if (!reaching_.contains(name)) return readers.empty() ? "unused" : "without a gradient";
    return {};
  }

  Uses uses_;
  Names settings_;
  Names reaching_;
};

bool matches(const std::string& pattern, const WeightInfo& weight) {
  const auto fits = [&](const std::string& name) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return fits(weight.name) || std::ranges::any_of(weight.aliases, fits) ||
         std::ranges::any_of(weight.users, fits);
}

/// Such as "3 frozen, 1 unused".
std::string countReasons(const std::vector<WeightInfo>& weights, const Names& names) {
  std::map<std::string, int> counts;
  for (const WeightInfo& weight : weights) {
    if (names.contains(weight.name)) ++counts[weight.reason];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [reason, count] : counts) parts.push_back(fmt::format("{}: {}", reason, count));
  const bool hasConstants = counts.contains(std::string(inConstantNode));
  return fmt::format("{}{}", fmt::join(parts, ", "),
                     hasConstants ? "; --train-constants trains those in Constant nodes" : "");
}

/// Makes initializers of the Constant nodes that training will change.
void promoteConstants(OnnxModel& model, const TrainerOptions& options) {
  Names promoted(options.train.begin(), options.train.end());
  for (const WeightInfo& weight : Survey(model, options).weights) {
    if (weight.reason == runningStatistic ||
        (options.trainConstants && weight.reason == inConstantNode)) {
      promoted.insert(weight.name);
    }
  }
  for (OnnxNode& node : std::exchange(model.graph.nodes, {})) {
    const Array value = floatsHeldBy(node);
    if (value && promoted.contains(node.outputs[0])) {
      addInitializer(model, {node.outputs[0], value});
    } else {
      model.graph.nodes.push_back(std::move(node));
    }
  }
}

void untieChosen(OnnxModel& model, const TrainerOptions& options) {
  if (options.untie.empty()) return;
  std::vector<WeightInfo> tied = Survey(model, options).weights;
  std::erase_if(tied, [](const WeightInfo& weight) { return !weight.trained || !weight.tied; });
  require(!tied.empty(), "the model has no tied weights to untie");
  untie(model, weightsMatching(options.untie, tied, "untie"));
}

/// Returns the weights that the patterns leave out.
Names applyPatterns(Survey& survey, const TrainerOptions& options) {
  const Names wanted = weightsMatching(options.train, survey.weights, "train");
  Names excluded = weightsMatching(options.freeze, survey.weights, "freeze");
  Names candidates;
  for (WeightInfo& weight : survey.weights) {
    if (survey.trainable.contains(weight.name) && std::ranges::count(options.train, weight.name)) {
      weight.trained = true;
      weight.reason.clear();
    }
    if (weight.trained) candidates.insert(weight.name);
    if (!options.train.empty() && !wanted.contains(weight.name)) excluded.insert(weight.name);
    if (weight.trained && excluded.contains(weight.name)) {
      weight.trained = false;
      weight.reason = frozenReason;
    }
    weight.tied &= weight.trained;
  }
  for (const std::string& pattern : options.train) {
    const Names own = weightsMatching({pattern}, survey.weights, "train");
    require(std::ranges::any_of(own, [&](const auto& name) { return candidates.contains(name); }),
            "the pattern '{}' matches no weight that is trained ({})", pattern,
            countReasons(survey.weights, own));
  }
  return excluded;
}

/// A batch norm is frozen if the patterns reach it, and leave it nothing to train.
OnnxModel withFrozenBatchNorms(const OnnxModel& model, const Names& trained,
                               const Names& excluded) {
  const Uses uses(model.graph);
  Names norms;
  const auto forNorms = [&](const Names& weights, const auto& visit) {
    for (const std::string& weight : weights) {
      for (const Use& use : uses.of(weight, onlyConverts)) {
        if (isTrainingBatchNorm(*use.node) && use.input > 0) visit(use.node->outputs[0]);
      }
    }
  };
  forNorms(excluded, [&](const std::string& norm) { norms.insert(norm); });
  forNorms(trained, [&](const std::string& norm) { norms.erase(norm); });
  return inInferenceMode(model, [&](const OnnxNode& node) {
    return !node.outputs.empty() && norms.contains(node.outputs[0]);
  });
}

}  // namespace

std::set<std::string> weightsMatching(const std::vector<std::string>& patterns,
                                      const std::vector<WeightInfo>& weights,
                                      std::string_view purpose) {
  Names names;
  for (const std::string& pattern : patterns) {
    bool found = false;
    for (const WeightInfo& weight : weights) {
      if (!matches(pattern, weight)) continue;
      names.insert(weight.name);
      found = true;
    }
    if (found) continue;
    const std::string wider = "*" + pattern + "*";
    const bool isPart =
        std::ranges::any_of(weights, [&](const auto& weight) { return matches(wider, weight); });
    fail("the pattern '{}' matches no weight to {}, nor a node that uses one; {}", pattern, purpose,
         isPart ? fmt::format("a pattern covers a whole name, as '{}' does", wider)
                : "'abele inspect' lists them");
  }
  return names;
}

ChosenWeights chooseWeights(OnnxModel model, TrainerOptions options) {
  model = inlineCalls(std::move(model));
  promoteConstants(model, options);
  untieRunningStatistics(model);
  untieChosen(model, options);

  // New weights are trained whatever else is, and LoRA trains no other unless it is asked to.
  const std::vector<std::string> head = replaceHead(model, options);
  Adapters adapters(model, options);
  if (options.loraRank || !options.train.empty()) {
    std::ranges::copy(head, std::back_inserter(options.train));
    std::ranges::copy(adapters.names(), std::back_inserter(options.train));
  }

  Survey survey(model, options);
  const Names excluded = applyPatterns(survey, options);
  ChosenWeights chosen{.adapters = std::move(adapters), .weights = std::move(survey.weights)};
  for (const WeightInfo& weight : chosen.weights) {
    if (weight.trained) chosen.trained.insert(weight.name);
  }
  chosen.model = withFrozenBatchNorms(model, chosen.trained, excluded);

  const Uses uses(chosen.model.graph);
  const auto updates = [](const Use& use) {
    return use.isRunningStatistic() && isTrainingBatchNorm(*use.node);
  };
  for (const auto& [name, value] : weightsOf(chosen.model)) {
    if (!chosen.trained.contains(name) && std::ranges::none_of(uses.of(name), updates)) {
      chosen.frozen.insert(name);
    }
  }
  return chosen;
}

void ChosenWeights::requireTrainedIn(const OnnxModel& part) const {
  const Names names = namesDefinedIn(part.graph);
  if (std::ranges::any_of(trained, [&](const auto& name) { return names.contains(name); })) return;
  const std::string reasons = countReasons(weights, names);
  fail("the model has nothing to train: '{}' depends on no weight{}", outputNames(part).front(),
       reasons.empty() ? "" : fmt::format(" that is trained ({})", reasons));
}

}  // namespace abele::train
