#include "graph/lowering/executable.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "abele/ranks.hpp"
#include "core/limits.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/lowering/step_program.hpp"
#include "popart/tensornames.hpp"
#include "poplar/reports.hpp"
#include "program/cost.hpp"
#include "runtime/backend.hpp"
#include "runtime/timings.hpp"

namespace abele {
namespace {

poplar::OptionFlags engineOptionsOf(const popart::Ir& ir) {
  std::map<std::string, std::string> given = ir.getSessionOptions().engineOptions;
  // A training and an inference session often have the same options, and each has its own reports.
  std::string& folder = given["autoReport.directory"];
  folder = std::filesystem::path(folder) / (ir.isTraining() ? "training" : "inference");
  given.try_emplace("abele.flushSubnormals", ir.isTraining() ? "true" : "false");
  const bool packs = !ir.isTraining() && ir.getSessionOptions().constantWeights;
  given.try_emplace("abele.packConstants", packs ? "true" : "false");
  const popart::SessionOptions& session = ir.getSessionOptions();
  if (session.enableDistributedReplicatedGraphs) {
    given["target.numberRuntimeReplica"] = std::to_string(session.replicatedGraphCount);
    if (session.globalReplicaOffset > 0) folder += fmt::format("-{}", rank());
  }
  poplar::OptionFlags options;
  for (const auto& [key, value] : given) options.set(key, value);
  return options;
}

/// Of the constants that the Ir has computed, and does not share with its model.
std::int64_t foldedBytes(const popart::Ir& ir) {
  std::set<const std::byte*> seen;
  const OnnxGraph& model = ir.getModel().graph;
  for (const OnnxInitializer& each : model.initializers) seen.insert(each.value.bytes());
  for (const OnnxNode& node : model.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* array = std::get_if<Array>(&attribute)) seen.insert(array->bytes());
    }
  }
  std::int64_t bytes = 0;
  for (const Value tensor : ir.getMainGraphTensors().getAll()) {
    const Array& data = tensor->data;
    if (tensor->tensorType() == TensorType::Variable || !data) continue;
    if (seen.insert(data.bytes()).second) bytes += data.byteSize();
  }
  return bytes;
}

/// Each further replica has a copy of these.
std::int64_t writtenExternalBytes(const program::Module& module) {
  std::int64_t bytes = 0;
  for (const program::VariableId id : program::writtenExternals(module)) {
    bytes += module.variables[id].byteSize();
  }
  return bytes;
}

std::int64_t reorderedBytes(const VariableStore& store) {
  std::int64_t bytes = 0;
  for (const auto& [id, copy] : store.constants) {
    if (copy.storage.bytes() != copy.source.bytes()) bytes += copy.storage.byteSize();
  }
  return bytes;
}

/// A constant is used where it lies, unless its consumer wants it in another order.
void bindConstant(Value tensor, poplar::Graph& graph, GraphLowering& lowering,
                  VariableStore& store) {
  const std::optional<Axes> order = preferredOrder(tensor);
  if (!order) return;
  VariableStore::Entry& copy = store.constants[tensor->id];
  if (!copy.source || copy.source.bytes() != tensor->data.bytes() || copy.info != tensor.info()) {
    copy = {tensor.info(), *order, permuted(tensor->data, *order), tensor->data};
  }
  const program::View stored = viewOf(addConstant(graph, copy.storage, tensor->id));
  lowering.bind(tensor, tensorOf(graph, stored.permute(inversePermutation(copy.memoryOrder))));
}

}  // namespace

bool isOptimizerState(const TensorId& id) {
  return std::ranges::any_of(popart::reservedOptimizerStatePrefixes(),
                             [&](const std::string& prefix) { return id.starts_with(prefix); });
}

Executable::Executable(const popart::Ir& ir, VariableStore& store) : Executable(ir) {
  // The store takes the new entries only once they hold their values.
  VariableStore extended = store;
  const Values fresh = compile(extended);
  const Forecast needed = needs(fresh);
  requireMemory(static_cast<double>(needed.lastingBytes + needed.temporaryBytes),
                "a step of this model, with its weights and their state,");
  for (const Value tensor : fresh) write(tensor, tensor->data);
  store = std::move(extended);
}

Forecast Executable::forecast(const popart::Ir& ir, VariableStore& store) {
  Executable idle(ir);
  const std::int64_t reorderedBefore = reorderedBytes(store);
  Forecast forecast = idle.needs(idle.compile(store));
  forecast.lastingBytes += foldedBytes(ir) + reorderedBytes(store) - reorderedBefore;
  forecast.work = program::workOf(executorOf(*idle.engine_).compiled().module.programs.front());
  return forecast;
}

Forecast Executable::needs(const Values& fresh) const {
  const runtime::Executor& executor = executorOf(*engine_);
  const program::Module& module = executor.compiled().module;
  const MemorySummary each = memory();
  Forecast needed{
      .lastingBytes = module.replicas * (each.persistentBytes + executor.packedBytes()) +
                      (module.replicas - 1) * writtenExternalBytes(module) +
                      executor.exchangeBytes(),
      .temporaryBytes = module.replicas * (each.temporaryBytes + each.scratchBytes)};
  for (const Value tensor : fresh) needed.lastingBytes += tensor.info().nbytes();
  return needed;
}

void Executable::releaseTemporaries() const { executorOf(*engine_).releaseTemporaries(); }

Values Executable::compile(VariableStore& store) {
  const auto replicas = static_cast<unsigned>(ir_.getSessionOptions().getGlobalReplicationFactor());
  const poplar::Device device(poplar::Target::createCPUTarget(/*accurateHalf=*/true, replicas));
  poplar::Graph graph(device, poplar::replication_factor(replicas));
  GraphLowering lowering(graph);
  Values fresh = bindStoredTensors(graph, lowering, store);
  engine_.emplace(graph, stepProgram(ir_, graph, lowering, streams_), engineOptionsOf(ir_));
  engine_->load(device);
  streams_.connect(*engine_);
  return fresh;
}

Values Executable::bindStoredTensors(poplar::Graph& graph, GraphLowering& lowering,
                                     VariableStore& store) {
  Values fresh;
  for (const Value tensor : ir_.getMainGraphTensors().getAll()) {
    if (tensor->tensorType() == TensorType::Const) bindConstant(tensor, graph, lowering, store);
    if (tensor->tensorType() != TensorType::Variable) continue;
    const bool isUsed = !tensor->getConsumers().empty() || ir_.isAnchored(tensor->id);
    if (!isUsed && !store.entries.contains(tensor->id)) continue;

    const bool isShared = !ir_.optimizerScalars.contains(tensor->id);
    VariableStore::Entry entry;
    if (isShared && store.entries.contains(tensor->id)) {
      entry = store.entries.at(tensor->id);
      require(entry.info == tensor.info(),
              "'{}' is {}, but the session that it is shared with has {}", tensor->id,
              toString(tensor.info()), toString(entry.info));
    } else {
      entry = {tensor.info(), preferredOrder(tensor).value_or(axisRange(0, tensor.rank())),
               Array(tensor.type(), {tensor.size()})};
      fresh.push_back(tensor);
      if (isShared) store.entries.emplace(tensor->id, entry);
    }

    const poplar::Tensor stored =
        addExternal(graph, entry.storage, tensor.shape(), entry.memoryOrder, tensor->id);
    lowering.bind(tensor, stored);
    graph.createHostWrite(tensor->id, stored);
    graph.createHostRead(tensor->id, stored);
    variables_.push_back(tensor);
  }
  return fresh;
}

MemorySummary Executable::memory() const {
  const runtime::Executor& executor = executorOf(*engine_);
  const auto& [module, plan, ranks] = executor.compiled();
  MemorySummary summary{.weightBytes = executor.packedBytes(),
                        .persistentBytes = plan.persistentBytes,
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
  const runtime::Executor& executor = executorOf(*engine_);
  Profile mean{.seconds = runTime_.count() / static_cast<double>(runs_), .memory = memory()};
  if (executor.timings() != nullptr) mean.steps = profileSteps(executor, runs_);
  return mean;
}

Profile Executable::takeProfile() {
  const runtime::Executor& executor = executorOf(*engine_);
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
