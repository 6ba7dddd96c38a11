#include "train/sessions.hpp"

#include <cstring>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "popart/dataflow.hpp"
#include "popart/devicemanager.hpp"
#include "popart/inputshapeinfo.hpp"
#include "popart/session.hpp"
#include "popart/sessionoptions.hpp"
#include "popart/stepio.hpp"
#include "popart/tensornames.hpp"
#include "train/divergence.hpp"
#include "train/model_edits.hpp"
#include "train/optimizer.hpp"

namespace abele::train {
namespace {

/// Batches of many lengths, or a scalar input of many values, compile a step for each. Past the
/// first number only the latest holds its temporaries, and at the second all are dropped.
constexpr std::size_t fewSteps = 8;
constexpr std::size_t mostSteps = 256;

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

std::shared_ptr<popart::DeviceInfo> deviceFor(const popart::SessionOptions& options, int stages) {
  const std::int64_t shares =
      (options.enablePipelining ? stages : 1) * options.replicatedGraphCount;
  return popart::DeviceManager::createDeviceManager().acquireAvailableDevice(
      static_cast<int>(shares));
}

}  // namespace

std::shared_ptr<popart::DeviceInfo> cpuDevice() {
  return popart::DeviceManager::createDeviceManager().createCpuDevice();
}

popart::InputShapeInfo shapeInfo(const TensorTypes& inputs) {
  popart::InputShapeInfo info;
  for (const auto& [name, input] : inputs) info.add(name, {input.type, input.shape});
  return info;
}

TensorTypes microBatchTypes(const Arrays& inputs, std::int64_t microBatches) {
  TensorTypes types;
  for (const auto& [name, array] : inputs) {
    types[name] = {array.type(), array.shape()};
    types[name].shape.front() /= microBatches;
  }
  return types;
}

TensorTypes inferTypes(const OnnxModel& model, const TensorTypes& inputs,
                       const std::vector<std::string>& tensors) {
  popart::SessionOptions options;
  options.constantWeights = false;  // Folding weights takes time, and changes no type.
  const auto session = popart::InferenceSession::createFromOnnxModel(
      model, popart::DataFlow(1, tensors), cpuDevice(), shapeInfo(inputs), options);
  TensorTypes types;
  for (const std::string& tensor : tensors) {
    const popart::TensorInfo info = session->getInfo(tensor);
    types[tensor] = {info.dataType(), info.shape()};
  }
  return types;
}

const Step& Sessions::step(const Network& network, const Arrays& inputs, std::int64_t microBatches,
                           const std::function<OnnxModel()>& makeModel) {
  return step(network, microBatchTypes(inputs, microBatches), microBatches, makeModel);
}

const Step& Sessions::step(const Network& network, const TensorTypes& inputs,
                           std::int64_t microBatches, const std::function<OnnxModel()>& makeModel) {
  if (interruptCheck_) interruptCheck_();
  std::tuple key(&network, inputs, microBatches);
  auto found = steps_.find(key);
  if (found == steps_.end() || found->second.session() != latest_.lock()) releaseTemporaries();
  if (found == steps_.end()) {
    if (steps_.size() == mostSteps) steps_.clear();
    Step step = compile(withFrozen(makeModel()), inputs, microBatches, network.mode());
    found = steps_.emplace(std::move(key), std::move(step)).first;
  }
  latest_ = found->second.session();
  return found->second;
}

std::unique_ptr<popart::Session> Sessions::draft(const OnnxModel& model, const TensorTypes& inputs,
                                                 std::int64_t microBatches, Mode mode) const {
  popart::SessionOptions options;
  if (mode == Mode::Training) options = trainingOptions(options_, microBatches);
  if (mode == Mode::Training) includeOtherRanks(options);
  options.constantWeights = false;
  return create(withFrozen(model), inputs, mode, options, outputNames(model));
}

void Sessions::releaseTemporaries() const {
  const std::shared_ptr<popart::Session> session = latest_.lock();
  if (session && (options_.memoryBudget || steps_.size() > fewSteps)) session->releaseTemporaries();
}

std::unique_ptr<popart::Session> Sessions::create(const OnnxModel& model, const TensorTypes& inputs,
                                                  Mode mode, popart::SessionOptions options,
                                                  const std::vector<std::string>& anchors) const {
  options.constantWeights &= mode == Mode::Inference && !keeper_;
  if (options_.threads) options.engineOptions["abele.threads"] = std::to_string(*options_.threads);
  if (timed_) options.engineOptions["debug.instrument"] = "true";
  const popart::DataFlow flow(1, anchors);

  std::unique_ptr<popart::Session> session;
  if (mode == Mode::Training) {
    session = popart::TrainingSession::createFromOnnxModel(
        model, flow, outputNames(model).front(), *makeOptimizer(options_, learningRate_),
        deviceFor(options, options_.pipelineStages), shapeInfo(inputs), options);
  } else {
    session = popart::InferenceSession::createFromOnnxModel(model, flow, cpuDevice(),
                                                            shapeInfo(inputs), options);
  }
  if (keeper_) session->shareWeightsWith(*keeper_);
  return session;
}

Step Sessions::compile(const OnnxModel& model, const TensorTypes& inputs, std::int64_t microBatches,
                       Mode mode) {
  popart::SessionOptions options;
  if (mode == Mode::Training) options = trainingOptions(options_, microBatches);
  // A profile runs by the clock, and so on one rank alone.
  if (mode == Mode::Training && !timed_) includeOtherRanks(options);
  const std::vector<std::string> outputs = outputNames(model);
  const std::shared_ptr<popart::Session> session = create(model, inputs, mode, options, outputs);
  const auto hasGradient = [&](const OnnxInitializer& weight) {
    return session->hasInfo(popart::getGradId(weight.name));
  };
  require(mode != Mode::Training || std::ranges::any_of(model.graph.initializers, hasGradient),
          "the model has nothing to train: no gradient of the loss reaches a weight");
  session->prepareDevice();
  if (!keeper_) {
    session->setRandomSeed(options_.seed);
    session->weightsFromHost();
  }
  if (!keeper_ && mode == Mode::Training) {
    keeper_ = session;
    dropInferenceSteps();
  }
  return {session, outputs};
}

OnnxModel Sessions::withFrozen(OnnxModel model) const {
  // An inference step may read weights that the loss does not, and that the keeper lacks.
  Arrays frozen = weights_;
  std::erase_if(frozen, [&](const auto& weight) {
    return !frozen_.contains(weight.first) && (!keeper_ || keeper_->hasInfo(weight.first));
  });
  return withWeights(withConstants(std::move(model), frozen), weights_);
}

std::unique_ptr<popart::Session> Sessions::probe(const OnnxModel& model, const Arrays& inputs,
                                                 std::int64_t microBatches, Mode mode,
                                                 const std::vector<std::string>& anchors) const {
  releaseTemporaries();
  TrainerOptions inTurn = options_;
  inTurn.replicas = inTurn.pipelineStages = 1;
  return create(
      withFrozen(model), microBatchTypes(inputs, microBatches), mode,
      mode == Mode::Training ? trainingOptions(inTurn, microBatches) : popart::SessionOptions(),
      anchors);
}

void Sessions::setLearningRate(double rate) {
  if (std::exchange(learningRate_, rate) == rate) return;
  const std::unique_ptr<popart::Optimizer> optimizer = makeOptimizer(options_, rate);
  for (const auto& [key, step] : steps_) {
    auto* session = dynamic_cast<popart::TrainingSession*>(step.session().get());
    if (session != nullptr) session->updateOptimizerFromHost(optimizer.get());
  }
}

TensorTypes Sessions::state() const {
  TensorTypes state;
  if (!keeper_) return state;
  for (const std::string& name : keeper_->getStateIds()) {
    const popart::TensorInfo info = keeper_->getInfo(name);
    state[name] = {info.dataType(), info.shape()};
  }
  return state;
}

TensorTypes Sessions::changingWeights() const {
  TensorTypes weights = state();
  std::erase_if(weights, [&](const auto& tensor) { return !weights_.contains(tensor.first); });
  return weights;
}

Arrays Sessions::randomState() const {
  const std::string name = popart::reservedRandomSeedPrefix();
  return state().contains(name) ? Arrays{{name, read(name)}} : Arrays();
}

std::optional<double> Sessions::lossScale() const {
  const std::string factor = popart::reservedLossScaleUpdateFactorId();
  if (!keeper_ || options_.precision != DataType::FLOAT16) return std::nullopt;
  return firstLossScale * *read(factor).data<float>();
}

Array Sessions::read(const std::string& name) const { return keeper_->readVariable(name); }

void Sessions::write(const std::string& name, const Array& value) {
  keeper_->writeVariable(name, value);
}

void Sessions::rewind() {
  keeper_->weightsFromHost();
  keeper_->setRandomSeed(options_.seed);
}

void Sessions::requireFiniteWeights() const {
  const auto isFinite = [](const Array& array) {
    return finitenessOf(array) == Finiteness::Finite;
  };
  for (const auto& [name, type] : changingWeights()) {
    if (isFinite(read(name)) || !isFinite(weights_.at(name))) continue;
    throw Diverged(fmt::format("the weight '{}' is no longer finite", name), /*byUpdate=*/true);
  }
}

std::function<Array(const std::string&)> Sessions::weightReader() const {
  return [this, changing = changingWeights()](const std::string& name) {
    return changing.contains(name) ? read(name) : weights_.at(name);
  };
}

Arrays Sessions::weights() const {
  const auto current = weightReader();
  Arrays weights;
  for (const auto& entry : weights_) weights[entry.first] = current(entry.first);
  return weights;
}

void Sessions::setWeights(const Arrays& weights) {
  if (keeper_) {
    popart::WeightsIO changes;
    for (const auto& [name, old] : weightsOf(keeper_->getModel())) {
      const auto found = weights.find(name);
      if (found == weights.end()) continue;
      std::byte* bytes = found->second.bytes();
      if (std::memcmp(bytes, old.bytes(), old.byteSize()) == 0) continue;
      changes.insert(name, {bytes, {old.type(), old.shape()}});
    }
    keeper_->weightsToHost();
    keeper_->writeWeights(changes);
    keeper_->weightsFromHost();
  }
  for (const auto& [name, value] : weights) {
    Array& old = weights_.at(name);
    if (frozen_.contains(name)) {
      if (std::memcmp(value.bytes(), old.bytes(), old.byteSize()) == 0) continue;
      steps_.clear();
    }
    old = value;
  }
  dropInferenceSteps();
}

void Sessions::dropInferenceSteps() {
  std::erase_if(steps_,
                [](const auto& step) { return std::get<0>(step.first)->mode() != Mode::Training; });
}

}  // namespace abele::train
