#include "popart/session/executable.hpp"

#include <algorithm>
#include <filesystem>

#include "cpu/executor.hpp"
#include "cpu/timings.hpp"
#include "popart/lowering/lowering.hpp"
#include "popart/session/step_program.hpp"
#include "popart/tensornames.hpp"
#include "poplar/reports.hpp"

namespace abele {
namespace {

poplar::OptionFlags engineOptionsOf(const popart::Ir& ir) {
  std::map<std::string, std::string> given = ir.getSessionOptions().engineOptions;
  // A training and an inference session often have the same options, and each has its own reports.
  std::string& folder = given["autoReport.directory"];
  folder = std::filesystem::path(folder) / (ir.isTraining() ? "training" : "inference");
  poplar::OptionFlags options;
  for (const auto& [key, value] : given) options.set(key, value);
  return options;
}

}  // namespace

bool isOptimizerState(const TensorId& id) {
  return std::ranges::any_of(popart::reservedOptimizerStatePrefixes(),
                             [&](const std::string& prefix) { return id.starts_with(prefix); });
}

Executable::Executable(const popart::Ir& ir, VariableStore& store) : ir_(ir), streams_(ir) {
  const auto replicas = static_cast<unsigned>(ir.getSessionOptions().getGlobalReplicationFactor());
  const poplar::Device device(poplar::Target::createCPUTarget(/*accurateHalf=*/true, replicas));
  poplar::Graph graph(device, poplar::replication_factor(replicas));
  GraphLowering lowering(graph);
  // The store takes the new entries only once they hold their values.
  VariableStore extended = store;
  const Values fresh = bindStoredTensors(graph, lowering, extended);

  engine_.emplace(graph, stepProgram(ir, graph, lowering, streams_), engineOptionsOf(ir));
  engine_->load(device);
  streams_.connect(*engine_);
  for (const Value tensor : fresh) write(tensor, tensor->data);
  store = std::move(extended);
}

Values Executable::bindStoredTensors(poplar::Graph& graph, GraphLowering& lowering,
                                     VariableStore& store) {
  Values fresh;
  for (const Value tensor : ir_.getMainGraphTensors().getAll()) {
    const bool isVariable = tensor->tensorType() == TensorType::Variable;
    if (!isVariable && tensor->tensorType() != TensorType::Const) continue;
    const std::optional<Axes> preferred = preferredOrder(tensor);
    const bool isUsed = !tensor->getConsumers().empty() || ir_.isAnchored(tensor->id);
    // A constant is used where it lies, unless its consumer wants it in another order.
    if (isVariable ? !isUsed && !store.entries.contains(tensor->id) : !preferred) continue;

    const bool isShared = isVariable && !ir_.optimizerScalars.contains(tensor->id);
    VariableStore::Entry entry;
    if (isShared && store.entries.contains(tensor->id)) {
      entry = store.entries.at(tensor->id);
      require(entry.info == tensor.info(),
              "'{}' is {}, but the session that it is shared with has {}", tensor->id,
              toString(tensor.info()), toString(entry.info));
    } else if (const auto copy = store.constants.find(tensor->id);
               !isVariable && copy != store.constants.end() &&
               copy->second.source.bytes() == tensor->data.bytes()) {
      entry = copy->second;
    } else {
      entry = {tensor.info(), preferred.value_or(axisRange(0, tensor.rank())),
               Array(tensor.type(), {tensor.size()})};
      fresh.push_back(tensor);
      if (isShared) store.entries.emplace(tensor->id, entry);
      if (!isVariable) (store.constants[tensor->id] = entry).source = tensor->data;
    }

    const poplar::Tensor stored =
        addExternal(graph, entry.storage, tensor.shape(), entry.memoryOrder, tensor->id);
    lowering.bind(tensor, stored);
    graph.createHostWrite(tensor->id, stored);
    graph.createHostRead(tensor->id, stored);
    if (isVariable) variables_.push_back(tensor);
  }
  return fresh;
}

MemorySummary Executable::memory() const {
  const cpu::Executor& executor = executorOf(*engine_);
  const auto& [module, plan] = executor.compiled();
  MemorySummary summary{.persistentBytes = plan.persistentBytes,
                        .temporaryBytes = plan.arenaBytes,
                        .scratchBytes = executor.workspaceBytes()};
  for (std::size_t id = 0; id < module.variables.size(); ++id) {
    if (plan.placements[id].space != compiler::Placement::Space::Data) continue;
    const program::Variable& variable = module.variables[id];
    const bool isOptimizers =
        isOptimizerState(variable.name) || variable.name.starts_with(popart::reservedAccumPrefix());
    (isOptimizers ? summary.optimizerBytes : summary.weightBytes) += variable.byteSize();
  }
  return summary;
}

Profile Executable::profile() const {
  if (runs_ == 0) return {.memory = memory()};
  const cpu::Executor& executor = executorOf(*engine_);
  Profile mean{.seconds = runTime_.count() / static_cast<double>(runs_), .memory = memory()};
  if (executor.timings() != nullptr) mean.steps = profileSteps(executor, runs_);
  return mean;
}

Profile Executable::takeProfile() {
  const cpu::Executor& executor = executorOf(*engine_);
  require(executor.timings() != nullptr, "a profile needs the engine option 'debug.instrument'");
  require(runs_ > 0, "there is no run to take a profile of");
  Profile taken = profile();
  executor.timings()->clear();
  runs_ = 0;
  runTime_ = {};
  return taken;
}

void Executable::run(popart::IStepIO& stepIO) {
  try {
    const auto start = std::chrono::steady_clock::now();
    streams_.run(*engine_, stepIO);
    lastRunTime_ = std::chrono::steady_clock::now() - start;
    runTime_ += *lastRunTime_;
    ++runs_;
  } catch (...) {
    for (const Value variable : variables_) {
      if (!variable->id.starts_with(popart::reservedAccumPrefix())) continue;
      write(variable, Array(variable.type(), variable.shape()));
    }
    throw;
  }
}

Array Executable::read(Value variable) {
  Array value(variable.type(), variable.shape());
  engine_->readTensor(variable->id, value.bytes(), value.bytes() + value.byteSize());
  return value;
}

void Executable::write(Value variable, const Array& value) {
  engine_->writeTensor(variable->id, value.bytes(), value.bytes() + value.byteSize());
}

}  // namespace abele
