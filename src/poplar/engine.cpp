#include <algorithm>
#include <filesystem>
#include <iostream>
#include <optional>
#include <utility>

#include "core/files.hpp"
#include "core/log.hpp"
#include "poplar/backend.hpp"
#include "poplar/engine_options.hpp"
#include "poplar/executable.hpp"
#include "poplar/load_settings.hpp"
#include "poplar/reports.hpp"
#include "poplar/stream_relay.hpp"
#include "program/print.hpp"

namespace abele {

struct EngineState {
  struct Timing {
    std::int64_t runs = 0;
    std::chrono::duration<double> total{};
  };

  /// Empties the executable, unless the options are refused.
  EngineState(poplar::Executable& executable, const poplar::OptionFlags& options,
              std::shared_ptr<runtime::Arena> arena);
  /// Writes the reports, if any were asked for.
  ~EngineState();

  unsigned replicas() const { return connections.size(); }
  void printSummary(std::ostream& stream, bool byVariable) const;

  std::unique_ptr<runtime::Executor> executor;
  std::vector<HostAction> actions;
  HostInterface interface;
  /// By replica.
  std::vector<HostConnections> connections;
  /// For the streams that are connected for all replicas at once.
  std::map<std::string, std::shared_ptr<StreamRelay>> relays;
  std::optional<std::filesystem::path> reportFolder;
  /// By program.
  std::vector<Timing> timings;
  std::vector<std::set<std::string>> streamsUsed;
  bool loaded = false;
};

EngineState::EngineState(poplar::Executable& executable, const poplar::OptionFlags& options,
                         std::shared_ptr<runtime::Arena> arena) {
  requireEngineOptions(options);
  require<poplar::poplar_error>(executable.state() != nullptr,
                                "Engine: the Executable is empty, or another Engine has taken it");
  poplar::OptionFlags all = executable.state()->options;
  for (const auto& [key, value] : options) all.set(key, value);
  LoadSettings(all).requireAsCompiled(LoadSettings(executable.state()->options));
  requireRanks(all, executable.state()->compiled);
  const runtime::ExecutorOptions executorOptions = executorOptionsOf(all);
  reportFolder = prepareReportFolder(all);

  const std::unique_ptr<ExecutableState> taken = std::move(executable.state());
  executor = currentBackend().load(std::move(taken->compiled), std::move(arena), executorOptions);
  actions = std::move(taken->actions);
  interface = std::move(taken->interface);
  streamsUsed = std::move(taken->streamsUsed);
  timings.resize(streamsUsed.size());
  connections.resize(executor->compiled().module.replicas);
  for (const auto& [handle, buffer] : interface.remoteBuffers) {
    const Shape shape{static_cast<std::int64_t>(buffer.getRepeats()),
                      static_cast<std::int64_t>(buffer.numElements())};
    for (HostConnections& replica : connections) {
      replica.remoteBuffers[handle] = {buffer.elementType().dataType(), shape};
    }
  }
}

EngineState::~EngineState() {
  if (!reportFolder) return;
  try {
    writeFileAtomically(*reportFolder / "profile.txt",
                        [&](std::ostream& stream) { printSummary(stream, /*byVariable=*/true); });
    if (executor->timings() == nullptr) return;
    writeFileAtomically(*reportFolder / "trace.json",
                        [&](std::ostream& stream) { writeTrace(stream, *executor->timings()); });
  } catch (const std::exception& error) {
    logLine(LogLevel::Error, error.what());
  }
}

void EngineState::printSummary(std::ostream& stream, bool byVariable) const {
  printMemory(stream, executor->compiled(), byVariable);
  for (std::size_t program = 0; program < timings.size(); ++program) {
    const auto& [runs, total] = timings[program];
    stream << fmt::format("Program {}: {} runs in {:.6f} s\n", program, runs, total.count());
  }
  if (executor->timings() != nullptr) printTimes(stream, *executor->timings());
}

std::shared_ptr<runtime::Arena> newArena() { return std::make_shared<runtime::Arena>(); }

poplar::Engine engineIn(std::shared_ptr<runtime::Arena> arena, const poplar::Graph& graph,
                        const poplar::program::Program& program,
                        const poplar::OptionFlags& options) {
  poplar::Executable executable = poplar::compileGraph(graph, {program}, options);
  return poplar::Engine(
      std::make_unique<EngineState>(executable, poplar::OptionFlags(), std::move(arena)));
}

const runtime::Executor& executorOf(const poplar::Engine& engine) {
  return *engine.state().executor;
}

}  // namespace abele

namespace poplar {
namespace {

using abele::require;

template <class Exception, class T>
const T& byHandle(const std::map<std::string, T>& table, const std::string& handle,
                  std::string_view kind) {
  const auto found = table.find(handle);
  if (found != table.end()) return found->second;
  std::vector<std::string> known;
  known.reserve(table.size());
  for (const auto& entry : table) known.push_back(entry.first);
  abele::fail<Exception>("there is no {} '{}'; the graph has {}", kind, handle, known);
}

void requireLoaded(const abele::EngineState& state, std::string_view caller) {
  require<application_runtime_error>(state.loaded, "{}: call Engine::load first", caller);
}

abele::HostConnections& connectionsOf(abele::EngineState& state, unsigned replica) {
  require<index_error>(replica < state.replicas(), "there is no replica {}: the graph has {}",
                       replica, state.replicas());
  return state.connections[replica];
}

const DataStream& streamOf(const abele::EngineState& state, const std::string& handle) {
  return byHandle<stream_connection_error>(state.interface.streams, handle, "stream");
}

bool isBroadcast(const DataStream& stream) {
  return stream.replicatedMode() == ReplicatedStreamMode::BROADCAST;
}

std::ptrdiff_t bytesBetween(const void* begin, const void* end) {
  return static_cast<const std::byte*>(end) - static_cast<const std::byte*>(begin);
}

std::ptrdiff_t bytesPerCopy(const DataStream& stream) {
  return stream.numElements() * sizeOf(stream.elementType().dataType());
}

/// Moves each Copy's elements to or from the next part of the buffer, a multiple of `parts` long.
StreamCallbackHandle cycleThrough(const DataStream& stream, void* begin, void* end,
                                  unsigned parts) {
  const std::ptrdiff_t part = bytesPerCopy(stream);
  const std::ptrdiff_t whole = bytesBetween(begin, end);
  require<stream_connection_error>(
      part == 0 || (whole > 0 && whole % (part * parts) == 0),
      "stream '{}' moves {} bytes at a time, and a buffer of {} is no multiple of that",
      stream.handle(), part * parts, whole);
  const bool inward = stream.type() == DataStreamType::HostToDeviceFIFO;
  return [=, next = std::ptrdiff_t{0}](void* elements) mutable {
    std::byte* host = static_cast<std::byte*>(begin) + next;
    auto* device = static_cast<std::byte*>(elements);
    std::copy_n(inward ? host : device, part, inward ? device : host);
    next = next + part < whole ? next + part : 0;
  };
}

/// Calls `visit` with each replica and the offset of its part of the host's buffer. Between runs
/// the replicas have one External between them.
template <class Visit>
void forEachCopy(const abele::EngineState& state, const abele::HostTensor& tensor,
                 const std::string& handle, std::ptrdiff_t bytes, const Visit& visit) {
  const auto isExternal = [&](const abele::program::Piece& piece) {
    return state.executor->compiled().module.variables[piece.variable].kind ==
           abele::program::Variable::Kind::External;
  };
  const int copies = std::ranges::all_of(tensor.pieces, isExternal) ? 1 : state.replicas();
  const std::ptrdiff_t each = tensor.size * sizeOf(tensor.type);
  require<tensor_io_state_error>(bytes == copies * each, "'{}' has {} bytes, but the buffer has {}",
                                 handle, copies * each, bytes);
  for (int replica = 0; replica < copies; ++replica) visit(replica, replica * each);
}

}  // namespace

Engine::Engine(Executable&& executable, const OptionFlags& options)
    : Engine(std::make_unique<abele::EngineState>(executable, options, abele::newArena())) {}

Engine::Engine(std::unique_ptr<abele::EngineState> state) : state_(std::move(state)) {
  setPrintTensorStream(std::cerr);
}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

void Engine::load(const Device& /*device*/) {
  if (std::exchange(state_->loaded, true)) state_->executor->reset();
  // The LoadSettings are a program behind the user's.
  const std::size_t programs = state_->executor->compiled().module.programs.size();
  if (programs > state_->timings.size())
    state_->executor->run(programs - 1, std::vector<abele::runtime::Host>(state_->replicas()));
}

void Engine::run(unsigned program, const std::string& /*debugName*/) {
  requireLoaded(*state_, "run");
  require<application_runtime_error>(program < state_->timings.size(),
                                     "run: the engine has {} programs, and no program {}",
                                     state_->timings.size(), program);
  // A replica that never reaches a Copy needs no connection of its own.
  for (const std::string& handle : state_->streamsUsed[program]) {
    const auto connects = [&](const auto& replica) { return replica.streams.contains(handle); };
    require<stream_connection_error>(std::ranges::any_of(state_->connections, connects),
                                     "stream '{}' is not connected", handle);
  }
  std::vector<abele::runtime::Host> hosts;
  for (abele::HostConnections& replica : state_->connections) {
    hosts.emplace_back(
        [this, &replica](std::int64_t action, abele::HostInputs in, abele::HostOutputs out) {
          perform(state_->actions[action], replica, in, out);
        });
  }
  for (const auto& [handle, relay] : state_->relays) relay->clear();
  const TimerTimePoint start = getTimeStamp();
  try {
    state_->executor->run(program, hosts);
  } catch (const abele::Error& error) {
    // A step's own faults, such as a trap, come from a layer that does not know Poplar's types.
    if (typeid(error) == typeid(abele::Error)) throw application_runtime_error(error.what());
    throw;
  }
  for (const auto& [handle, relay] : state_->relays) relay->requireLevel();
  ++state_->timings[program].runs;
  state_->timings[program].total += getTimeStamp() - start;
}

void Engine::loadAndRun(const Device& device, unsigned program) {
  load(device);
  run(program);
}

void Engine::connectStream(const std::string& handle, void* buffer) {
  const DataStream& stream = streamOf(*state_, handle);
  require<stream_connection_error>(buffer != nullptr || stream.numElements() == 0,
                                   "stream '{}': the buffer is null", handle);
  const unsigned parts = isBroadcast(stream) ? 1 : state_->replicas();
  connectStream(handle, buffer, static_cast<std::byte*>(buffer) + parts * bytesPerCopy(stream));
}

void Engine::connectStream(const std::string& handle, void* begin, void* end) {
  const DataStream& stream = streamOf(*state_, handle);
  connectStreamToCallback(
      handle, cycleThrough(stream, begin, end, isBroadcast(stream) ? 1 : state_->replicas()));
}

void Engine::connectStream(const std::string& handle, unsigned replica, void* begin, void* end) {
  connectStreamToCallback(handle, replica, cycleThrough(streamOf(*state_, handle), begin, end, 1));
}

void Engine::connectStreamToCallback(const std::string& handle, StreamCallbackHandle callback) {
  const auto relay = std::make_shared<abele::StreamRelay>(streamOf(*state_, handle),
                                                          state_->replicas(), std::move(callback));
  state_->relays[handle] = relay;
  for (unsigned replica = 0; replica < state_->replicas(); ++replica) {
    // The copy keeps the relay alive if its callback connects the stream anew.
    state_->connections[replica].streams.insert_or_assign(
        handle, [=](void* elements) { std::shared_ptr(relay)->transfer(replica, elements); });
  }
}

void Engine::connectStreamToCallback(const std::string& handle, unsigned replica,
                                     StreamCallbackHandle callback) {
  abele::HostConnections& connections = connectionsOf(*state_, replica);
  if (isBroadcast(streamOf(*state_, handle))) {
    require<stream_connection_error>(replica == 0,
                                     "stream '{}' is broadcast, so connect replica 0 alone, not {}",
                                     handle, replica);
    connectStreamToCallback(handle, std::move(callback));
    return;
  }
  // A callback for all replicas cannot serve only some of them.
  if (state_->relays.erase(handle) > 0) {
    for (abele::HostConnections& other : state_->connections) other.streams.erase(handle);
  }
  connections.streams.insert_or_assign(handle, std::move(callback));
}

void Engine::connectHostFunction(const std::string& handle, unsigned replica,
                                 HostCallbackHandle function) {
  byHandle<stream_connection_error>(state_->interface.functions, handle, "host function");
  connectionsOf(*state_, replica).functions[handle] = std::move(function);
}

void Engine::writeTensor(const std::string& handle, const void* begin, const void* end) {
  requireLoaded(*state_, "writeTensor");
  const abele::HostTensor& tensor =
      byHandle<tensor_io_state_error>(state_->interface.writes, handle, "host write");
  forEachCopy(*state_, tensor, handle, bytesBetween(begin, end),
              [&](int replica, std::ptrdiff_t at) {
                state_->executor->write(tensor.type, tensor.pieces,
                                        static_cast<const std::byte*>(begin) + at, replica);
              });
}

void Engine::readTensor(const std::string& handle, void* begin, void* end) {
  requireLoaded(*state_, "readTensor");
  const abele::HostTensor& tensor =
      byHandle<tensor_io_state_error>(state_->interface.reads, handle, "host read");
  forEachCopy(*state_, tensor, handle, bytesBetween(begin, end),
              [&](int replica, std::ptrdiff_t at) {
                state_->executor->read(tensor.type, tensor.pieces,
                                       static_cast<std::byte*>(begin) + at, replica);
              });
}

void Engine::copyToRemoteBuffer(const void* source, const std::string& handle, std::size_t row,
                                unsigned replica) {
  const std::span bytes = connectionsOf(*state_, replica).remoteRow(handle, row);
  std::copy_n(static_cast<const std::byte*>(source), bytes.size(), bytes.begin());
}

void Engine::copyFromRemoteBuffer(const std::string& handle, void* destination, std::size_t row,
                                  unsigned replica) {
  std::ranges::copy(connectionsOf(*state_, replica).remoteRow(handle, row),
                    static_cast<std::byte*>(destination));
}

void Engine::setPrintTensorStream(std::ostream& stream) {
  for (abele::HostConnections& replica : state_->connections) replica.printStream = &stream;
}

void Engine::printProfileSummary(std::ostream& stream, const OptionFlags& options) const {
  abele::requireKnownOptions(options,
                             {"showVarStorage", "showExecutionSteps", "showOptimizations",
                              "showPerIpuMemoryUsage", "colours"},
                             "printProfileSummary");
  state_->printSummary(stream, abele::booleanOption(options, "showVarStorage", false));
  if (abele::booleanOption(options, "showExecutionSteps", false)) {
    stream << toString(state_->executor->compiled().module);
  }
}

std::string Engine::reportTiming(const TimerTimePoint& start, const TimerTimePoint& end) {
  return fmt::format("Host time: {:.6f} s", std::chrono::duration<double>(end - start).count());
}

}  // namespace poplar
