#include "train/steps/steps.hpp"

#include <malloc.h>

#include <algorithm>
#include <unordered_set>

#include "abele/ranks.hpp"
#include "core/log.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/tensornames.hpp"
#include "poplar/internals.hpp"
#include "runtime/arena.hpp"
#include "train/steps/optimizer.hpp"

namespace abele::train {
namespace {

// Batches of many lengths, or a scalar input of many values, compile a step for each.

/// An epoch and its validation have a full and a short batch each. So many are always kept.
constexpr std::size_t fewestSteps = 4;
constexpr std::size_t mostSteps = 256;
/// Further steps may add this share to the memory that those need, or else these bytes.
constexpr double spareShare = 0.1;
constexpr double leastSpareBytes = 16 << 20;

popart::SessionOptions trainingOptions(const TrainerOptions& wanted, std::int64_t microBatches) {
  // Parts that do not divide as planned, as in a short batch, run one after another.
  const bool asPlanned = microBatches % microBatchCount(wanted) == 0;
  popart::SessionOptions options;
  options.replicatedGraphCount = asPlanned ? wanted.replicas : 1;
  options.enableReplicatedGraphs = options.replicatedGraphCount > 1;
  options.accumulationFactor = microBatches / options.replicatedGraphCount;
  options.enableGradientAccumulation = options.accumulationFactor > 1;
  options.accumulationAndReplicationReductionType = popart::ReductionType::Mean;
  options.enablePipelining = asPlanned && wanted.pipelineStages > 1;
  if (options.enablePipelining) options.virtualGraphMode = popart::VirtualGraphMode::Auto;
  if (wanted.recompute) {
    options.autoRecomputation = options.enablePipelining ? popart::RecomputationType::Pipeline
                                                         : popart::RecomputationType::Standard;
  }
  options.mixedPrecision = wanted.precision;
  options.automaticLossScalingSettings.enabled = wanted.precision == DataType::FLOAT16;
  return options;
}

void includeOtherRanks(popart::SessionOptions& options) {
  options.enableDistributedReplicatedGraphs = rankCount() > 1;
  options.globalReplicationFactor = rankCount() * options.replicatedGraphCount;
  options.globalReplicaOffset = rank() * options.replicatedGraphCount;
}

/// Gives the Ir its loss, and returns the names of the step's outputs.
std::vector<std::string> addLoss(popart::Ir& ir, const StepRequest& request) {
  Graph& graph = ir.getMainGraph();
  const SettingsScope scope(settingsFor(graph, "", "the loss", {}));
  std::vector<std::string> names;
  Values outputs;
  for (const std::string& name : request.network.outputs())
    outputs.push_back(graph.getTensor(name));
  for (Value result : request.loss(outputs)) {
    if (Graph::isAnonymous(result.get())) {
      result = named(
          result, request.network.model().graph.unusedName(fmt::format("loss/{}", names.size())));
    }
    names.push_back(result->id);
  }
  ir.setFinalLoss(names.front());
  return names;
}

std::vector<std::string> gradientsOf(const auto& tensors) {
  std::vector<std::string> names;
  std::ranges::transform(tensors, std::back_inserter(names), popart::getGradId);
  return names;
}

}  // namespace

TensorTypes typesOf(const Arrays& inputs, std::int64_t microBatches) {
  TensorTypes types;
  for (const auto& [name, array] : inputs) {
    types[name] = {array.type(), array.shape()};
    if (microBatches > 1) types[name].shape.front() /= microBatches;
  }
  return types;
}

Steps::Steps(Parameters& parameters, TrainerOptions options)
    : parameters_(parameters),
      options_(std::move(options)),
      arena_(newArena()),
      learningRate_(options_.learningRate) {
  parameters_.seed = options_.seed;
}

Steps Steps::timedOn(Parameters& parameters) const {
  Steps timed(parameters, options_);
  timed.arena_ = arena_;
  timed.isTimed_ = true;
  return timed;
}

void Steps::beginTraining() {
  if (std::exchange(trains_, true)) return;
  clear();
  // What has been drawn for inference must not change what training draws.
  parameters_.erase(popart::reservedRandomSeedPrefix());
}

CompiledStep& Steps::step(const StepRequest& request) {
  if (interruptCheck_) interruptCheck_();
  Key key{request.network.key(),   request.inputs,     request.microBatches,
          request.loss != nullptr, request.lossKey,    request.gradients,
          options_.accumulation,   options_.recompute, request.runsAlone};
  if (const auto found = std::ranges::find(cache_, key, &Cached::key); found != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, found);
  } else {
    std::unique_ptr<CompiledStep> step = compile(graphOf(request));
    step->executable().dropOps();
    Holdings holdings = step->executable().holdings();
    cache_.push_front({std::move(key), std::move(step), learningRate_, std::move(holdings)});
    evictFrom(firstToEvict());
  }
  Cached& cached = cache_.front();
  if (cached.step->graph().updates &&
      std::exchange(cached.learningRate, learningRate_) != learningRate_) {
    cached.step->executable().setOptimizer(*makeOptimizer(options_, learningRate_));
  }
  return *cached.step;
}

void Steps::clear() { evictFrom(cache_.begin()); }

std::list<Steps::Cached>::iterator Steps::firstToEvict() {
  std::unordered_set<const std::byte*> counted;
  const auto bytesAddedBy = [&](const Cached& cached) {
    std::int64_t bytes = cached.holdings.ownBytes;
    for (const std::span<const std::byte> constant : cached.holdings.constants) {
      if (counted.insert(constant.data()).second) bytes += std::ssize(constant);
    }
    return static_cast<double>(bytes);
  };
  auto step = cache_.begin();
  std::size_t kept = 0;
  auto needed = static_cast<double>(arena_->bytes() + parameters_.ownedBytes());
  for (; step != cache_.end() && kept < fewestSteps; ++step, ++kept) needed += bytesAddedBy(*step);
  const std::size_t most = options_.memoryBudget ? mostStepsInBudget : mostSteps;
  double spare = std::max(spareShare * needed, leastSpareBytes);
  for (; step != cache_.end() && kept < most; ++step, ++kept) {
    spare -= bytesAddedBy(*step);
    if (spare < 0) break;
  }
  return step;
}

void Steps::evictFrom(std::list<Cached>::iterator first) {
  cache_.erase(first, cache_.end());
  parameters_.dropUnusedCopies();
  derived_.dropUnused();
}

Array Steps::constantOf(const std::string& weight, DataType type) const {
  const Parameters::Entry& entry = parameters_.at(weight);
  return derived_.derive(entry.storage, fmt::format("{} from {}", type, entry.memoryOrder),
                         [&] { return parameters_.read(weight).as(type); });
}

popart::SessionOptions Steps::sessionOptions(const StepRequest& request, bool updates) const {
  TrainerOptions wanted = options_;
  if (request.runsAlone) wanted.replicas = wanted.pipelineStages = 1;
  popart::SessionOptions options =
      updates ? trainingOptions(wanted, request.microBatches) : popart::SessionOptions();
  // A profile runs by the clock, and so on one rank alone.
  if (updates && !request.runsAlone && !isTimed_) includeOtherRanks(options);
  // Folded and packed weights take their memory again, which training and a Runner do without.
  options.constantWeights =
      !trains_ && !request.runsOnce && request.network.mode() != Mode::AsWritten;
  if (options_.threads) options.engineOptions["abele.threads"] = std::to_string(*options_.threads);
  if (isTimed_) options.engineOptions["debug.instrument"] = "true";
  return options;
}

StepGraph Steps::graphOf(const StepRequest& request) const {
  derived_.dropUnused();  // Of graphs that were never compiled.
  const Model& model = request.network.model();
  const ChosenWeights& choice = model.choice;
  const std::vector<std::string> named = request.gradients.value_or(std::vector<std::string>());
  StepGraph step{std::make_unique<popart::Ir>(), request.network.outputs(),
                 request.network.mode() == Mode::Training};
  popart::Ir& ir = *step.ir;
  Graph& graph = ir.getMainGraph();
  const popart::SessionOptions options = sessionOptions(request, step.updates);
  ir.setUserOptions(options);
  const auto shares =
      (options.enablePipelining ? options_.pipelineStages : 1) * options.replicatedGraphCount;
  ir.setDeviceInfo({popart::DeviceType::Ipu, static_cast<int>(shares)});
  if (step.updates || request.gradients) {
    ir.setOptimizer(*(step.updates ? makeOptimizer(options_, learningRate_) : noOptimizer()));
  } else {
    ir.setExecutionMode(popart::Ir::ExecutionMode::Inference);
  }

  const auto expand = [&] {
    request.network.expandInto(ir, request.inputs, [&](const std::string& weight) {
      const bool changes = choice.changing.contains(weight) && (trains_ || request.gradients);
      return changes || std::ranges::count(named, weight) > 0
                 ? Array()
                 : constantOf(weight, model.graph.find(weight).type());
    });
    if (request.loss) step.outputs = addLoss(ir, request);
    // In 16 bits small updates round away, and sums of gradients overflow.
    if (choice.rules == WeightRules::Evidence && (trains_ || request.gradients))
      widenHalves(graph, request.loss ? std::vector<TensorId>() : step.outputs);
    if (request.gradients)
      step.outputs = named.empty() ? gradientsOf(choice.trained) : gradientsOf(named);
    std::vector<TensorId> anchors = step.outputs;
    std::ranges::copy_if(request.kept, std::back_inserter(anchors), [&](const TensorId& id) {
      return ir.containsTensor(id) && std::ranges::count(step.outputs, id) == 0;
    });
    ir.setDataFlow({1, anchors});
    foldConstantsBy(graph, [&](const Values& constants) { return derived_.evaluate(constants); });
  };
  logPass("expand", expand, [&] { return toString(graph); });

  // Mixed precision looks at the weights' values. No step may keep them alive.
  std::vector<popart::Tensor*> shown = graph.getTensors().getOfType(popart::TensorType::Variable);
  std::erase_if(shown, [&](Value weight) {
    return options.mixedPrecision == DataType::FLOAT || weight->data;
  });
  for (const Value weight : shown) weight->data = parameters_.read(weight->id).as(weight.type());
  applyTransforms(graph);
  for (const Value weight : shown) weight->data = {};

  const auto exists = [&](const std::string& tensor) { return ir.containsTensor(tensor); };
  require(!step.updates || std::ranges::any_of(gradientsOf(choice.trained), exists),
          "the model has nothing to train: no gradient of the loss reaches a weight");
  if (request.gradients && named.empty()) {
    std::erase_if(step.outputs, std::not_fn(exists));
    require(!step.outputs.empty(), "no gradient of the loss reaches a weight that is trained");
    ir.setDataFlow({1, step.outputs});
  }
  checkAnchors(ir);
  return step;
}

std::unique_ptr<CompiledStep> Steps::compile(StepGraph graph) {
  auto step = std::make_unique<CompiledStep>(std::move(graph), parameters_, arena_);
  if (step->graph().updates && state_.empty()) {
    state_ = step->executable().stateIds();
    ::malloc_trim(0);  // The given weights have been let go.
  }
  return step;
}

}  // namespace abele::train
