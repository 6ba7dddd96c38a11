#include "train/weights/choice.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "data/loss_names.hpp"
#include "models/inference_mode.hpp"
#include "train/weights/classifiers.hpp"
#include "train/weights/head.hpp"
#include "train/weights/patterns.hpp"
#include "train/weights/recovery.hpp"

namespace abele::train {
namespace {

using Names = std::set<std::string>;

constexpr std::string_view runningStatistic = "a running statistic";

/// Exports have hundreds of scalars in Constant nodes, and none is a weight.
Values arraysInConstantNodes(const ModelGraph& model) {
  Values arrays;
  for (const ModelOp* op : model.ops()) {
    const Value held = op->result();
    if (!op->isNested && held && isFloat(held.type()) && held.rank() > 0) arrays.push_back(held);
  }
  return arrays;
}

/// The tensors from which a gradient could flow to an output, or to the tensor that is the loss.
TensorSet reachingLoss(const ModelGraph& model, const TrainerOptions& options) {
  TensorSet reaching{model.find(options.output).get()};
  for (const std::string& name : data::commaSeparated(options.output))
    reaching.insert(model.find(name).get());
  for (const data::NamedLoss& loss : data::lossesIn(options.loss))
    reaching.insert(model.find(loss.output.empty() ? loss.kind : loss.output).get());
  for (const OnnxValue& output : model.outline().graph.outputs)
    reaching.insert(model.find(output.name).get());
  const auto reaches = [&](const popart::Tensor* tensor) { return reaching.contains(tensor); };
  const std::vector<ModelOp*> ops = model.ops();
  for (const ModelOp* op : std::views::reverse(ops)) {
    if (op->definition->stopsGradients || std::ranges::none_of(op->output->slots, reaches))
      continue;
    for (std::size_t i = 0; i < op->input->slots.size(); ++i) {
      if (op->readsValuesOf(i)) reaching.insert(op->input->slots[i]);
    }
  }
  return reaching;
}

/// A model's stored tensors, with those marked as trained that are unless the options say so.
class Survey {
 public:
  Survey(const ModelGraph& model, const TrainerOptions& options, const Recovery& recovery)
      : model_(model),
        recovery_(recovery),
        settings_(staticInputsOf(model.ops())),
        reaching_(reachingLoss(model, options)) {
    for (const Value stored : model.initializers()) add(stored, "");
    for (const Value stored : arraysInConstantNodes(model)) add(stored, inConstantNode);
    for (const auto& [name, stored] : model.nestedInitializers()) {
      WeightInfo& weight = weights.emplace_back(describeWeight(model_, stored));
      weight.name = name;
      weight.reason = isFloat(stored.type()) ? "in a subgraph" : "not floating point";
      weight.evidence = byStructure;
    }
  }

  std::vector<WeightInfo> weights;
  /// Those that could be trained, if they are not by default.
  Names trainable;

 private:
  void add(Value stored, std::string_view lastReason) {
    WeightInfo& weight = weights.emplace_back(describeWeight(model_, stored));
    weight.tied = isTied(stored);
    weight.reason = whyNever(stored);
    weight.evidence = bySpecification;
    if (!weight.reason.empty()) return;
    trainable.insert(weight.name);
    const Verdict verdict = recovery_.judge(stored);
    weight.reason = verdict.reason.empty() ? lastReason : verdict.reason;
    weight.evidence = verdict.evidence;
    weight.doubt = verdict.doubt;
    weight.trained = weight.reason.empty();
  }

  std::string_view whyNever(Value stored) const {
    if (!stored->data) return "of a type that Abele lacks";
    if (!isFloat(stored.type())) return "not floating point";
    if (stored.size() == 0) return "empty";
    if (settings_.contains(stored.get())) return "a setting of an operator";
    const std::vector<Use> readers = usesOf(stored, keepsElements);
    if (std::ranges::any_of(readers, &Use::isRunningStatistic)) return runningStatistic;
    if (!reaching_.contains(stored.get())) return readers.empty() ? "unused" : "without a gradient";
    return {};
  }

  const ModelGraph& model_;
  const Recovery& recovery_;
  TensorSet settings_;
  TensorSet reaching_;
};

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
void promoteConstants(ModelGraph& model, const TrainerOptions& options) {
  const Values arrays = arraysInConstantNodes(model);
  if (arrays.empty()) return;
  Names promoted(options.train.begin(), options.train.end());
  for (const WeightInfo& weight : Survey(model, options, {}).weights) {
    if (weight.reason == runningStatistic ||
        (options.trainConstants && weight.reason == inConstantNode)) {
      promoted.insert(weight.name);
    }
  }
  for (const Value held : arrays) {
    if (promoted.contains(held->id)) model.store(held, held->data);
  }
}

void untieChosen(ModelGraph& model, const TrainerOptions& options, const Recovery& recovery) {
  if (options.untie.empty()) return;
  const std::vector<WeightInfo> weights = Survey(model, options, recovery).weights;
  Values chosen;
  for (const std::string& name : weightsMatching(options.untie, weights, "untie")) {
    const WeightInfo& weight = *std::ranges::find(weights, name, &WeightInfo::name);
    if (weight.trained && weight.tied) chosen.push_back(model.find(name));
  }
  untie(model, chosen);
}

/// Returns the weights that the patterns leave out.
Names applyPatterns(Survey& survey, const TrainerOptions& options) {
  const Names spelt(options.train.begin(), options.train.end());
  const std::vector<Names> matches = matchesOfEach(options.train, survey.weights, "train");
  Names wanted;
  for (const Names& own : matches) wanted.insert(own.begin(), own.end());
  Names excluded = weightsMatching(options.freeze, survey.weights, "freeze");
  Names candidates;
  for (WeightInfo& weight : survey.weights) {
    const auto decide = [&](std::string_view reason) {
      weight.trained = reason.empty();
      weight.reason = reason;
      weight.evidence = byOptions;
      weight.doubt.clear();
    };
    if (survey.trainable.contains(weight.name) && spelt.contains(weight.name)) decide({});
    if (weight.trained) candidates.insert(weight.name);
    if (!options.train.empty() && !wanted.contains(weight.name)) excluded.insert(weight.name);
    if (weight.trained && excluded.contains(weight.name)) decide(frozenReason);
    if (excluded.contains(weight.name)) weight.doubt.clear();
    weight.tied &= weight.trained;
  }
  const auto isCandidate = [&](const std::string& name) { return candidates.contains(name); };
  for (std::size_t i = 0; i < matches.size(); ++i) {
    if (std::ranges::any_of(matches[i], isCandidate)) continue;
    fail("the pattern '{}' matches no weight that is trained ({})", options.train[i],
         countReasons(survey.weights, matches[i]));
  }
  return excluded;
}

/// A batch norm is frozen if the patterns reach it, and leave it nothing to train.
Names statisticsOfFrozenNorms(const ModelGraph& model, const ChosenWeights& chosen,
                              const Names& excluded) {
  Names means;
  for (const ModelOp* op : model.ops()) {
    if (!chosen.usesBatchStatistics(*op)) continue;
    const auto reads = [&](const Names& weights) {
      const Values operands = op->operands();
      return std::any_of(operands.begin() + 1, operands.end(), [&](Value operand) {
        return operand && weights.contains(sourceOf(operand, keepsElements)->id);
      });
    };
    if (reads(excluded) && !reads(chosen.trained)) means.insert(op->operand(3)->id);
  }
  return means;
}

}  // namespace

ChosenWeights chooseWeights(ModelGraph& model, TrainerOptions options, WeightRules rules) {
  promoteConstants(model, options);
  if (rules == WeightRules::Guesses) untieRunningStatistics(model);
  Recovery recovery = rules == WeightRules::Guesses ? Recovery() : Recovery(model);
  untieChosen(model, options, recovery);

  // New weights are trained whatever else is, and LoRA trains no other unless it is asked to.
  Values fresh;
  if (options.classes) {
    const std::string output = selectedOutput(model, options, "a new head");
    require(static_cast<bool>(model.find(output)),
            "cannot replace the model's head: no layer computes '{}'", output);
    fresh = replaceHead(model, model.find(output), *options.classes, options.seed);
    for (const Value weight : fresh) recovery.forget(weight);
  }
  ChosenWeights chosen{.rules = rules, .adapters = Adapters(model, options, recovery)};
  if (options.loraRank || !options.train.empty()) {
    for (const Value weight : fresh) options.train.push_back(weight->id);
    std::ranges::copy(chosen.adapters.names(), std::back_inserter(options.train));
  }

  Survey survey(model, options, recovery);
  const Names excluded = applyPatterns(survey, options);
  chosen.weights = std::move(survey.weights);
  for (const WeightInfo& weight : chosen.weights) {
    if (weight.trained) chosen.trained.insert(weight.name);
  }
  chosen.keptStatistics = statisticsOfFrozenNorms(model, chosen, excluded);

  chosen.changing = chosen.trained;
  const auto updates = [&](const Use& use) {
    return use.isRunningStatistic() && chosen.usesBatchStatistics(*use.op);
  };
  for (const Value stored : model.initializers()) {
    if (isFloat(stored.type()) && std::ranges::any_of(usesOf(stored, keepsElements), updates))
      chosen.changing.insert(stored->id);
  }
  return chosen;
}

bool ChosenWeights::usesBatchStatistics(const ModelOp& op) const {
  return models::isTrainingBatchNorm(op.type(), op.attributes, op.output->slots.size()) &&
         op.operand(3) && !keptStatistics.contains(op.operand(3)->id);
}

void ChosenWeights::requireTrainedIn(const ModelGraph& model,
                                     const std::vector<std::string>& outputs) const {
  Values results;
  for (const std::string& output : outputs) results.push_back(model.find(output));
  Names names;
  for (const popart::Tensor* tensor : ModelPart(model, results).tensors) {
    if (tensor != nullptr) names.insert(tensor->id);
  }
  if (std::ranges::any_of(trained, [&](const auto& name) { return names.contains(name); })) return;
  const std::string reasons = countReasons(weights, names);
  fail("the model has nothing to train: '{}' depends on no weight{}", fmt::join(outputs, "' and '"),
       reasons.empty() ? "" : fmt::format(" that is trained ({})", reasons));
}

std::string selectedOutput(const ModelGraph& model, const TrainerOptions& options,
                           std::string_view user) {
  if (!options.output.empty()) return options.output;
  const std::vector<std::string> outputs = outputsWithScores(model);
  require(outputs.size() == 1, "{} needs one output, and the model has {}: {}; select one", user,
          outputs.size(), outputs);
  return outputs.front();
}

}  // namespace abele::train
