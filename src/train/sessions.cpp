#include "train/sessions.hpp"

#include <cstring>
#include <list>

#include "core/error.hpp"
#include "popart/adam.hpp"
#include "popart/dataflow.hpp"
#include "popart/devicemanager.hpp"
#include "popart/inputshapeinfo.hpp"
#include "popart/ndarraywrapper.hpp"
#include "popart/session.hpp"
#include "popart/sessionoptions.hpp"
#include "popart/sgd.hpp"
#include "popart/stepio.hpp"
#include "train/model_edits.hpp"

namespace abele::train {
namespace {

/// Large enough for the first gradients not to vanish, and small enough for them not to overflow.
constexpr float firstLossScale = 1024;

std::shared_ptr<popart::DeviceInfo> cpu() {
  return popart::DeviceManager::createDeviceManager().createCpuDevice();
}

popart::InputShapeInfo shapeInfo(const TensorTypes& inputs) {
  popart::InputShapeInfo info;
  for (const auto& [name, input] : inputs) info.add(name, {input.type, input.shape});
  return info;
}

std::unique_ptr<popart::Optimizer> makeOptimizer(const TrainerOptions& options) {
  const bool decoupled = options.optimizer == OptimizerKind::AdamW;
  std::map<std::string, std::pair<float, bool>> values;
  const auto setConstant = [&](const std::string& key, double value) {
    values[key] = {static_cast<float>(value), true};
  };
  setConstant("defaultLearningRate", options.learningRate);
  setConstant("defaultWeightDecay", options.weightDecay.value_or(decoupled ? 0.01 : 0));
  if (options.precision == DataType::FLOAT16) values["lossScaling"] = {firstLossScale, false};
  if (options.optimizer == OptimizerKind::Sgd) {
    setConstant("defaultMomentum", options.momentum.value_or(0));
    return std::make_unique<popart::SGD>(values, std::vector<popart::ClipNormSettings>(),
                                         popart::SGDAccumulatorAndMomentum::Separate);
  }
  setConstant("defaultEps", 1e-8);
  return std::make_unique<popart::Adam>(
      values, popart::AdamMode::Adam,
      decoupled ? popart::WeightDecayMode::Decay : popart::WeightDecayMode::L2Regularization,
      DataType::UNDEFINED, DataType::FLOAT, DataType::FLOAT);
}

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

std::shared_ptr<popart::DeviceInfo> deviceFor(const popart::SessionOptions& options, int stages) {
  const std::int64_t shares =
      (options.enablePipelining ? stages : 1) * options.replicatedGraphCount;
  return popart::DeviceManager::createDeviceManager().acquireAvailableDevice(
      static_cast<int>(shares));
}

}  // namespace

TensorTypes inferTypes(const OnnxModel& model, const TensorTypes& inputs,
                       const std::vector<std::string>& tensors) {
  popart::SessionOptions options;
  options.constantWeights = false;  // Folding weights takes time, and changes no type.
  const auto session = popart::InferenceSession::createFromOnnxModel(
      model, popart::DataFlow(1, tensors), cpu(), shapeInfo(inputs), options);
  TensorTypes types;
  for (const std::string& tensor : tensors) {
    const popart::TensorInfo info = session->getInfo(tensor);
    types[tensor] = {info.dataType(), info.shape()};
  }
  return types;
}

std::vector<Array> Step::run(const Arrays& inputs) const {
  std::list<popart::ArrayWrapper> wrappers;
  std::map<popart::TensorId, popart::IArray&> feeds;
  std::map<popart::TensorId, popart::IArray&> anchors;
  std::vector<Array> results;
  for (const auto& [name, array] : inputs) feeds.emplace(name, wrappers.emplace_back(array));
  for (const std::string& name : outputs_) {
    const popart::TensorInfo info = session_->getAnchorInfo(name);
    anchors.emplace(name,
                    wrappers.emplace_back(results.emplace_back(info.dataType(), info.shape())));
  }
  popart::StepIO io(feeds, anchors);
  session_->run(io);
  return results;
}

Profile Step::takeProfile() const { return session_->takeProfile(); }

const Step& Sessions::step(const Network& network, const Arrays& inputs, std::int64_t microBatches,
                           const std::function<OnnxModel()>& makeModel) {
  TensorTypes types;
  for (const auto& [name, array] : inputs) {
    types[name] = {array.type(), array.shape()};
    types[name].shape.front() /= microBatches;
  }
  std::tuple key(&network, types, microBatches);
  if (const auto found = steps_.find(key); found != steps_.end()) return found->second;
  Arrays frozen;
  for (const std::string& name : frozen_) frozen[name] = weights_.at(name);
  Step step = compile(withWeights(withConstants(makeModel(), frozen), weights()), types, microBatches, network.mode());
  return steps_.emplace(std::move(key), std::move(step)).first->second;
}

Step Sessions::compile(const OnnxModel& model, const TensorTypes& inputs, std::int64_t microBatches,
                       Mode mode) {
  popart::SessionOptions options;
  if (mode == Mode::Training) options = trainingOptions(options_, microBatches);
  options.constantWeights = mode == Mode::Inference && !keeper_;
  if (options_.threads) options.engineOptions["abele.threads"] = std::to_string(*options_.threads);
  if (timed_) options.engineOptions["debug.instrument"] = "true";
  const std::vector<std::string> outputs = outputNames(model);
  const popart::DataFlow flow(1, outputs);

  std::shared_ptr<popart::Session> session;
  if (mode == Mode::Training) {
    session = popart::TrainingSession::createFromOnnxModel(
        model, flow, outputs.front(), *makeOptimizer(options_),
        deviceFor(options, options_.pipelineStages), shapeInfo(inputs), options);
  } else {
    session = popart::InferenceSession::createFromOnnxModel(model, flow, cpu(), shapeInfo(inputs),
                                                            options);
  }
  if (keeper_) session->shareWeightsWith(*keeper_);
  session->prepareDevice();
  if (!keeper_) session->setRandomSeed(options_.seed);
  // An inference step may read weights that the loss does not, and that the keeper lacks.
  if (!keeper_ || mode == Mode::Inference) session->weightsFromHost();
  if (!keeper_ && mode == Mode::Training) {
    keeper_ = session;
    dropInferenceSteps();
  }
  return {session, outputs};
}

Arrays Sessions::weights() const {
  Arrays weights = weights_;
  if (keeper_) {
    for (auto& [name, value] : weightsOf(keeper_->getModel())) {
      if (weights.contains(name)) weights[name] = std::move(value);
    }
  }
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
