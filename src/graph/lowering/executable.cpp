#include "graph/lowering/executable.hpp"

#include <malloc.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "abele/ranks.hpp"
#include "core/limits.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ir/random.hpp"
#include "graph/lowering/step_program.hpp"
#include "graph/optimizers/weight_update.hpp"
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

/// Each further replica has a copy of these.
std::int64_t writtenExternalBytes(const program::Module& module) {
  std::int64_t bytes = 0;
  for (const program::VariableId id : writtenExternals(module)) {
    bytes += module.variables[id].byteSize();
  }
  return bytes;
}

/// A constant is used where it lies, unless its consumer wants it in another order.
void bindConstant(Value tensor, poplar::Graph& graph, GraphLowering& lowering,
                  Parameters& parameters) {
  const std::optional<Axes> order = preferredOrder(tensor);
  if (!order) return;
  const Array copy = parameters.reordered(tensor->data, *order);
  const program::View stored = viewOf(addConstant(graph, copy, tensor->id));
  lowering.bind(tensor, tensorOf(graph, stored.permute(inversePermutation(*order))));
}

}  // namespace

bool isOptimizerState(const TensorId& id) {
  return std::ranges::any_of(popart::reservedOptimizerStatePrefixes(),
                             [&](const std::string& prefix) { return id.starts_with(prefix); });
}

Executable::Executable(popart::Ir& ir, Parameters& parameters,
                       std::shared_ptr<runtime::Arena> arena)
    : Executable(ir, parameters) {
  Fresh fresh = compile(std::move(arena));
  parameters_.dropUnusedCopies();
  const Forecast needed = needs();
  const std::int64_t bytes = needed.lastingBytes + needed.temporaryBytes + needed.scratchBytes -
                             executorOf(*engine_).inheritedBytes();
  std::int64_t freshBytes = 0;
  for (const auto& [id, entry] : fresh) freshBytes += entry.info.nbytes();
  requireMemory(static_cast<double>(bytes + freshBytes),
                "a step of this model, with its weights and their state,");
  // Each trim walks the whole heap, so their number must not grow with the model.
  const std::int64_t trimmedBytes = std::max<std::int64_t>(freshBytes / 64, 1 << 16);
  std::int64_t untrimmed = 0;
  for (auto& [id, entry] : fresh) {
    Parameters& holder = holderOf(id);
    Array first = holder.contains(id)                        ? holder.read(id)
                  : id == popart::reservedRandomSeedPrefix() ? initialRandomState(holder.seed)
                                                             : ir.getTensor(id)->data;
    const DataType type = entry.info.dataType();
    holder.adopt(id, std::move(entry));
    if (first) holder.write(id, std::exchange(first, {}).as(type));  // It starts as zeros.
    // Otherwise malloc may keep all the given weights beside their copies.
    untrimmed += holder.at(id).info.nbytes();
    if (untrimmed < trimmedBytes) continue;
    ::malloc_trim(0);
    untrimmed = 0;
  }
}

Forecast Executable::forecast(popart::Ir& ir, Parameters& parameters) {
  Executable idle(ir, parameters);
  for (auto& [id, entry] : idle.compile(newArena())) idle.holderOf(id).adopt(id, std::move(entry));
  Forecast forecast = idle.needs();
  forecast.work = program::workOf(executorOf(*idle.engine_).compiled().module.programs.front());
  return forecast;
}

Forecast Executable::needs() const {
  const runtime::Executor& executor = executorOf(*engine_);
  const program::Module& module = executor.compiled().module;
  const MemorySummary each = memory();
  return {.lastingBytes = module.replicas * each.persistentBytes + executor.packedBytes() +
                          (module.replicas - 1) * writtenExternalBytes(module) +
                          executor.exchangeBytes(),
          .temporaryBytes = module.replicas * each.temporaryBytes,
          .scratchBytes = module.replicas * each.scratchBytes};
}

Holdings Executable::holdings() const {
  // Measured, with their kernels and their names.
  constexpr std::int64_t bytesPerStep = 3 << 10;
  constexpr std::int64_t bytesPerVariable = 192;
  const runtime::Executor& executor = executorOf(*engine_);
  const auto& [module, plan, ranks] = executor.compiled();
  Holdings held{.ownBytes = module.replicas * plan.persistentBytes +
                            (module.replicas - 1) * writtenExternalBytes(module) +
                            executor.exchangeBytes() +
                            bytesPerVariable * std::ssize(module.variables),
                .constants = executor.packedConstants()};
  for (const program::Sequence& steps : module.programs) {
    forEachStep(steps,
                [&](const program::Step&) { held.ownBytes += module.replicas * bytesPerStep; });
  }
  for (const program::Variable& variable : module.variables) {
    if (variable.kind == program::Variable::Kind::External || !variable.data) continue;
    held.constants.emplace_back(variable.data.bytes(), variable.data.byteSize());
  }
  return held;
}

void Executable::dropOps() {
  Graph& graph = ir_.getMainGraph();
  graph.constraints.clear();
  const auto isAnchored = [&](Value tensor) { return tensor && ir_.isAnchored(tensor->id); };
  // An anchor's op stays, with those of its inputs that are anchors too.
  std::vector<Op*> unwanted;
  for (const auto& [id, op] : std::views::reverse(graph.getOps())) {
    const bool stays = std::ranges::any_of(op->output->slots, isAnchored);
    if (!stays) unwanted.push_back(op.get());
    for (int i = 0; i < std::ssize(op->input->slots); ++i) {
      if (!stays || !isAnchored(op->input->slots[i])) graph.setInput(op.get(), i, nullptr);
    }
  }
  for (Op* op : unwanted) graph.eraseOp(op);
  for (const Value constant : graph.getTensors().getOfType(TensorType::Const)) {
    if (!isAnchored(constant)) graph.eraseTensor(constant.get());
  }
}

void Executable::releaseTemporaries() const { executorOf(*engine_).releaseTemporaries(); }

Executable::Fresh Executable::compile(std::shared_ptr<runtime::Arena> arena) {
  const auto replicas = static_cast<unsigned>(ir_.getSessionOptions().getGlobalReplicationFactor());
  const poplar::Device device(poplar::Target::createCPUTarget(/*accurateHalf=*/true, replicas));
  poplar::Graph graph(device, poplar::replication_factor(replicas));
  std::optional<GraphLowering> lowering(graph);
  Fresh fresh = bindStoredTensors(graph, *lowering);
  const poplar::program::Sequence program = stepProgram(ir_, graph, *lowering, streams_);
  lowering.reset();  // The compiler can use its memory.
  engine_.emplace(engineIn(std::move(arena), graph, program, engineOptionsOf(ir_)));
  engine_->load(device);
  streams_.connect(*engine_);
  return fresh;
}

Executable::Fresh Executable::bindStoredTensors(poplar::Graph& graph, GraphLowering& lowering) {
  Fresh fresh;
  for (const Value tensor : ir_.getMainGraphTensors().getAll()) {
    if (tensor->tensorType() == TensorType::Const)
      bindConstant(tensor, graph, lowering, parameters_);
    if (tensor->tensorType() != TensorType::Variable) continue;
    const TensorId& id = tensor->id;
    const bool isOwned = holderOf(id).owns(id);
    if (!isOwned && tensor->getConsumers().empty() && !ir_.isAnchored(id)) continue;
    const Parameters::Entry& entry =
        isOwned ? holderOf(id).at(id) : fresh[id] = Parameters::allocate(tensor);
    require(entry.info == tensor.info(),
            "'{}' is {}, but the session that it is shared with has {}", id,
            toString(tensor.info()), toString(entry.info));
    lowering.bind(tensor, addExternal(graph, entry.storage.reshaped({tensor.size()}),
                                      tensor.shape(), entry.memoryOrder, id));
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
      parameters_.write(variable->id, Array(variable.type(), variable.shape()));
    }
    throw;
  }
}

std::vector<TensorId> Executable::stateIds() const {
  std::vector<TensorId> ids;
  for (const Value variable : variables_) {
    const bool changes = std::ranges::any_of(variable->getConsumers(), [&](const Op* op) {
      return op->modifiesIndex(0) && op->inTensor(0) == variable.get();
    });
    // A run clears its accumulators.
    if (changes && !variable->id.starts_with(popart::reservedAccumPrefix()))
      ids.push_back(variable->id);
  }
  return ids;
}

void Executable::setOptimizer(const popart::Optimizer& optimizer) {
  ir_.getOptimizer().validReplacement(optimizer);
  ir_.setOptimizer(optimizer);
  for (const auto& [id, scalar] : ir_.optimizerScalars) {
    if (scalars_.owns(id)) scalars_.write(id, ir_.getTensor(id)->data = currentValue(ir_, scalar));
  }
}

}  // namespace abele
