#include "popart/session.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <set>
#include <sstream>

#include "core/error.hpp"
#include "core/files.hpp"
#include "graph/ir/extent.hpp"
#include "graph/ir/random.hpp"
#include "graph/lowering/executable.hpp"
#include "popart/irdump.hpp"
#include "popart/session/synthetic_io.hpp"
#include "popart/tensornames.hpp"
#include "poplar/internals.hpp"

abele::ModelSource::ModelSource(const std::string& pathOrBytes)
    : model(OnnxModel::fromBytesOrPath(pathOrBytes)) {}

namespace popart {

using abele::Array;
using abele::require;
using abele::Value;

namespace {

std::unique_ptr<Ir> describe(abele::ModelSource source, const DataFlow& dataFlow,
                             const InputShapeInfo& inputShapes, const SessionOptions& options,
                             const Patterns& patterns) {
  auto ir = std::make_unique<Ir>();
  ir->setOnnxModel(std::move(source.model));
  ir->setDataFlow(dataFlow);
  ir->setInputShapeInfo(inputShapes);
  ir->setUserOptions(options);
  ir->setPatterns(patterns);
  return ir;
}

/// The Variables that weightsFromHost and weightsToHost move.
abele::Values weightsOf(const abele::Executable& executable) {
  abele::Values weights = executable.variables();
  std::erase_if(weights, [](Value variable) {
    return variable->id == reservedRandomSeedPrefix() ||
           variable.graph().getIr().optimizerScalars.contains(variable->id);
  });
  return weights;
}

abele::Parameters& holderOf(const TensorId& id, abele::Executable& executable) {
  require(std::ranges::any_of(executable.variables(), [&](Value each) { return each->id == id; }),
          "the device has no variable '{}'", id);
  return executable.holderOf(id);
}

void drawIfAsked(const Ir& ir) {
  const SessionOptions& options = ir.getSessionOptions();
  if (!options.dotChecks.contains("FINAL") && !options.dotChecks.contains("ALL")) return;
  abele::writeFileAtomically(std::filesystem::path(options.logDir) / "FINAL.dot",
                             [&](std::ostream& file) { file << toDot(ir); });
}

}  // namespace

Session::Session(std::unique_ptr<Ir> ir, std::shared_ptr<DeviceInfo> device)
    : ir_(std::move(ir)),
      device_(std::move(device)),
      parameters_(std::make_shared<abele::Parameters>()) {
  require(device_ != nullptr,
          "a session needs a device, such as DeviceManager's createCpuDevice()");
  parameters_->seed = std::chrono::system_clock::now().time_since_epoch().count();
  ir_->setDeviceInfo(*device_);
  ir_->prepare();
  drawIfAsked(*ir_);
  if (ir_->getSessionOptions().syntheticDataMode != SyntheticDataMode::Off) {
    syntheticIO_ = abele::syntheticIO(*ir_);
  }
}

Session::~Session() = default;

void Session::shareWeightsWith(const Session& other) {
  require(executable_ == nullptr, "call shareWeightsWith before prepareDevice");
  require(ir_->isTraining() || !ir_->getSessionOptions().constantWeights,
          "an inference session can share weights only if constantWeights is off");
  parameters_ = other.parameters_;
}

void Session::prepareDevice() {
  if (executable_ != nullptr) return;
  for (const TensorId& id : ir_->getDataFlow().anchors()) {
    abele::require(
        !abele::extentOf(ir_->getTensor(id)),
        "the size of anchor '{}' depends on data, and a Session's buffers have fixed sizes; anchor "
        "what is computed from it, or run the model with abele::Runner or abele.backend",
        id);
  }
  executable_ = std::make_unique<abele::Executable>(*ir_, *parameters_, abele::newArena());
}

abele::Executable& Session::executable(const char* caller) const {
  require<runtime_error>(executable_ != nullptr, "call prepareDevice before {}", caller);
  return *executable_;
}

void Session::run(IStepIO& stepIO) {
  abele::Executable& prepared = executable("run");
  require<runtime_error>(
      parameters_->isCurrent || !ir_->isTraining() || ir_->getModel().graph.initializers.empty(),
      "call weightsFromHost before run: the model has weights");
  prepared.run(syntheticIO_ ? *syntheticIO_ : stepIO);
}

void Session::setRandomSeed(std::uint64_t seed) {
  executable("setRandomSeed");
  parameters_->seed = seed;
  // The random ops may all be in a session that shares the parameters.
  const TensorId state = reservedRandomSeedPrefix();
  if (parameters_->owns(state)) parameters_->write(state, abele::initialRandomState(seed));
}

std::uint64_t Session::getRandomSeed() const { return parameters_->seed; }

void Session::weightsFromHost() {
  for (const Value weight : weightsOf(executable("weightsFromHost")))
    parameters_->write(weight->id, weight->data);
  parameters_->isCurrent = true;
  unsent_.clear();
}

void Session::weightsToHost() {
  for (const Value weight : weightsOf(executable("weightsToHost")))
    weight->data = parameters_->copyOf(weight->id);
  unsent_.clear();
}

Tensor& Session::hostWeight(const TensorId& id, const TensorInfo& offered) const {
  Tensor* weight = ir_->getMainGraphTensors().find(id);
  require(weight != nullptr && !weight->hasProducer() && weight->data, "'{}' is not a weight", id);
  require(offered.dataType() == weight->info.dataType() && offered.nelms() == weight->info.nelms(),
          "weight '{}' is {}, but was given as {}", id, toString(weight->info), toString(offered));
  return *weight;
}

void Session::readWeights(const WeightsIO& weights) const {
  for (const auto& [id, buffer] : weights.buffers()) {
    const Array& value = hostWeight(id, buffer.info).data;
    std::copy_n(value.bytes(), value.byteSize(), static_cast<std::byte*>(buffer.data));
  }
}

void Session::writeWeights(const WeightsIO& weights) {
  for (const auto& [id, buffer] : weights.buffers()) {
    require(hostWeight(id, buffer.info).tensorType() == TensorType::Variable,
            "'{}' is a constant: only float initializers can be written, and in inference only if "
            "constantWeights is off",
            id);
  }
  for (const auto& [id, buffer] : weights.buffers()) {
    Tensor& weight = hostWeight(id, buffer.info);
    weight.data = Array::copyOf(weight.info.dataType(), weight.info.shape(), buffer.data);
    unsent_.insert(id);
  }
}

void Session::resetHostWeights(const abele::ModelSource& source,
                               bool ignoreWeightsInModelWithoutCorrespondingHostWeight) {
  require(ir_->isTraining() || !ir_->getSessionOptions().constantWeights,
          "resetHostWeights needs constantWeights to be off");
  WeightsIO weights;
  for (const abele::OnnxInitializer& initializer : source.model.graph.initializers) {
    const Array& value = initializer.value;
    if (!isFloat(value.type())) continue;
    if (ignoreWeightsInModelWithoutCorrespondingHostWeight && !hasInfo(initializer.name)) continue;
    const TensorInfo info(value.type(), value.shape());
    require(hostWeight(initializer.name, info).info == info,
            "weight '{}' has the shape {}, but the model gives it {}", initializer.name,
            getInfo(initializer.name).shape(), value.shape());
    weights.insert(initializer.name, {value.bytes(), info});
  }
  writeWeights(weights);
  parameters_->isCurrent = false;
}

abele::OnnxModel Session::getModel(bool withOptimizerState) const {
  std::set<TensorId> onDevice;
  for (const Value weight : weightsOf(executable("the model is read from the device"))) {
    onDevice.insert(weight->id);
    if (!unsent_.contains(weight->id)) weight->data = parameters_->copyOf(weight->id);
  }

  abele::OnnxModel model = ir_->getModel();
  for (auto& [id, value, rest] : model.graph.initializers) {
    if (onDevice.erase(id) > 0) value = parameters_->copyOf(id);
  }
  for (const TensorId& id : onDevice) {
    if (withOptimizerState && abele::isOptimizerState(id))
      model.graph.initializers.push_back({id, parameters_->copyOf(id)});
  }
  return model;
}

void Session::modelToHost(const std::string& path) const {
  getModel(!ir_->getSessionOptions().disableOptimizerStateTensorStreams).save(path);
}

std::vector<TensorId> Session::getStateIds() const { return executable("getStateIds").stateIds(); }

Array Session::readVariable(const TensorId& id) const {
  return holderOf(id, executable("readVariable")).copyOf(id);
}

void Session::writeVariable(const TensorId& id, const Array& value) {
  holderOf(id, executable("writeVariable")).write(id, value);
}

abele::MemorySummary Session::getMemorySummary() const {
  return executable("getMemorySummary").memory();
}

void Session::releaseTemporaries() const { executable("releaseTemporaries").releaseTemporaries(); }

abele::Profile Session::takeProfile() { return executable("takeProfile").takeProfile(); }

TensorInfo Session::getAnchorInfo(const TensorId& id) const {
  return abele::anchorBufferInfo(*ir_, id);
}

std::string Session::serializeIr(IrSerializationFormat /*format*/) const { return toJson(*ir_); }

std::string Session::getSummaryReport() const {
  std::ostringstream report;
  executable("getSummaryReport")
      .engine()
      .printProfileSummary(report, {{"showExecutionSteps", "true"}, {"showVarStorage", "true"}});
  return report.str();
}

abele::Profile Session::getReport() const { return executable("getReport").profile(); }

std::uint64_t Session::getCycleCount(const std::string& id) const {
  require(ir_->getSessionOptions().instrumentWithHardwareCycleCounter,
          "getCycleCount needs the option instrumentWithHardwareCycleCounter");
  require(id.empty(), "getCycleCount: the whole run is counted, and there is no counter '{}'", id);
  const auto time = executable("getCycleCount").lastRunTime();
  require<runtime_error>(time.has_value(), "call run before getCycleCount");
  return static_cast<std::uint64_t>(time->count() * poplar::Target().getTileClockFrequency());
}

std::unique_ptr<InferenceSession> InferenceSession::createFromOnnxModel(
    abele::ModelSource model, const DataFlow& dataFlow, std::shared_ptr<DeviceInfo> device,
    const InputShapeInfo& inputShapes, const SessionOptions& options, const Patterns& patterns,
    const std::string& /*name*/) {
  auto ir = describe(std::move(model), dataFlow, inputShapes, options, patterns);
  ir->setExecutionMode(Ir::ExecutionMode::Inference);
  return std::unique_ptr<InferenceSession>(new InferenceSession(std::move(ir), std::move(device)));
}

std::unique_ptr<TrainingSession> TrainingSession::createFromOnnxModel(
    abele::ModelSource model, const DataFlow& dataFlow, const TensorId& loss,
    const Optimizer& optimizer, std::shared_ptr<DeviceInfo> device,
    const InputShapeInfo& inputShapes, const SessionOptions& options, const Patterns& patterns,
    const std::string& /*name*/) {
  auto ir = describe(std::move(model), dataFlow, inputShapes, options, patterns);
  ir->setFinalLoss(loss);
  ir->setOptimizer(optimizer);
  return std::unique_ptr<TrainingSession>(new TrainingSession(std::move(ir), std::move(device)));
}

void TrainingSession::updateOptimizerFromHost(const Optimizer* optimizer) {
  require(optimizer != nullptr, "updateOptimizerFromHost was given no optimizer");
  executable("updateOptimizerFromHost").setOptimizer(*optimizer);
}

}  // namespace popart
