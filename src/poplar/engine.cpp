#include <algorithm>
#include <charconv>
#include <iostream>
#include <utility>

#include "cpu/executor.hpp"
#include "poplar/emission.hpp"
#include "program/print.hpp"

namespace abele {

struct ExecutableState {
  compiler::CompiledModule compiled;
  std::vector<HostAction> actions;
  HostInterface interface;
  int threads;
};

struct EngineState {
  struct Timing {
    std::int64_t runs = 0;
    std::chrono::duration<double> total{};
  };

  cpu::Executor executor;
  std::vector<HostAction> actions;
  HostInterface interface;
  HostConnections connections;
  /// By program.
  std::vector<Timing> timings;
  bool loaded = false;
};

const cpu::Executor& executorOf(const poplar::Engine& engine) { return engine.state().executor; }

std::span<std::byte> HostConnections::remoteRow(const std::string& handle, std::int64_t row) const {
  const auto found = remoteBuffers.find(handle);
  require<poplar::stream_connection_error>(found != remoteBuffers.end(),
                                           "there is no remote buffer '{}'", handle);
  const std::int64_t rows = found->second.shape()[0];
  require<poplar::application_runtime_error>(
      0 <= row && row < rows, "remote buffer '{}' has {} rows, and no row {}", handle, rows, row);
  const std::size_t bytes = found->second.byteSize() / rows;
  return {found->second.bytes() + row * bytes, bytes};
}

}  // namespace abele

namespace poplar {
namespace {

using abele::require;
using abele::program::View;

void checkOptions(const OptionFlags& options) {
  abele::requireKnownOptions(
      options,
      {"abele.threads", "abele.optimise", "autoReport.", "debug.", "exchange.", "opt.", "prng.",
       "profiler.", "remoteBuffer.", "streamCallbacks.", "target."},
      "Engine");
  for (const char* changesResults :
       {"debug.floatPointOpException", "debug.nanOverflowMode", "prng.enableStochasticRounding"}) {
    require<invalid_option>(!abele::booleanOption(options, changesResults, false),
                            "Engine: option '{}' is not supported", changesResults);
  }
}

int threadsOption(const OptionFlags& options, int otherwise) {
  const auto found = options.find("abele.threads");
  if (found == options.end()) return otherwise;
  const std::string& text = found->second;
  int threads = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), threads).ptr;
  require<invalid_option>(threads >= 0 && end == text.data() + text.size(),
                          "option 'abele.threads' must be a count, or 0 for all, not '{}'", text);
  return threads;
}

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

void requireReplica(unsigned replica) {
  require<index_error>(replica == 0, "the graph has one replica, and no replica {}", replica);
}

std::ptrdiff_t bytesBetween(const void* begin, const void* end) {
  return static_cast<const std::byte*>(end) - static_cast<const std::byte*>(begin);
}

std::ptrdiff_t bytesPerCopy(const DataStream& stream) {
  return stream.numElements() * sizeOf(stream.elementType().dataType());
}

void requireSize(const View& view, const std::string& handle, std::ptrdiff_t bytes) {
  const std::ptrdiff_t needed = view.size() * sizeOf(view.type());
  require<tensor_io_state_error>(bytes == needed, "'{}' has {} bytes, but the buffer has {}",
                                 handle, needed, bytes);
}

}  // namespace

Executable::Executable() = default;
Executable::Executable(std::unique_ptr<abele::ExecutableState> state) : state_(std::move(state)) {}
Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;
Executable::~Executable() = default;

void Executable::serialize(std::ostream& /*stream*/) const {
  abele::fail<poplar_error>("Executable::serialize is not supported; call compileGraph each time");
}

Executable Executable::deserialize(std::istream& /*stream*/) {
  abele::fail<poplar_error>("Executable::deserialize is not supported; call compileGraph instead");
}

Executable compileGraph(const Graph& graph, ArrayRef<program::Program> programs,
                        const OptionFlags& options, const ProgressFunc& progress,
                        const DebugContext& /*debugContext*/) {
  checkOptions(options);
  const int threads = threadsOption(options, 0);
  const bool optimise = abele::booleanOption(options, "abele.optimise", true);
  if (progress) progress(0, 100);

  const abele::GraphState& state = *graph.state();
  abele::Emitter emitter(state);
  abele::program::Module module{state.snapshot()};
  for (const program::Program& program : programs) {
    module.programs.push_back(
        abele::program::Builder::build(module.variables, emitter.body(program)));
  }
  Executable executable(std::make_unique<abele::ExecutableState>(
      abele::ExecutableState{abele::compiler::compile(std::move(module), {.optimise = optimise}),
                             std::move(emitter).actions(), state.host, threads}));
  if (progress) progress(100, 100);
  return executable;
}

Engine::Engine(Executable&& executable, const OptionFlags& options) {
  checkOptions(options);
  require<poplar_error>(executable.state_ != nullptr,
                        "Engine: the Executable is empty, or another Engine has taken it");
  const int threads = threadsOption(options, executable.state_->threads);
  const std::unique_ptr<abele::ExecutableState> taken = std::move(executable.state_);
  state_ = std::make_unique<abele::EngineState>(
      abele::EngineState{abele::cpu::Executor(std::move(taken->compiled), threads),
                         std::move(taken->actions), std::move(taken->interface)});
  state_->timings.resize(state_->executor.compiled().module.programs.size());
  state_->connections.printStream = &std::cerr;
  for (const auto& [handle, buffer] : state_->interface.remoteBuffers) {
    const abele::Shape shape{static_cast<std::int64_t>(buffer.getRepeats()),
                             static_cast<std::int64_t>(buffer.numElements())};
    state_->connections.remoteBuffers[handle] = {buffer.elementType().dataType(), shape};
  }
}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

void Engine::load(const Device& /*device*/) {
  if (std::exchange(state_->loaded, true)) state_->executor.reset();
}

void Engine::run(unsigned program, const std::string& /*debugName*/) {
  requireLoaded(*state_, "run");
  require<application_runtime_error>(program < state_->timings.size(),
                                     "run: the engine has {} programs, and no program {}",
                                     state_->timings.size(), program);
  const TimerTimePoint start = getTimeStamp();
  state_->executor.run(
      program, [this](std::int64_t action, abele::HostInputs inputs, abele::HostOutputs outputs) {
        state_->actions[action](state_->connections, inputs, outputs);
      });
  ++state_->timings[program].runs;
  state_->timings[program].total += getTimeStamp() - start;
}

void Engine::loadAndRun(const Device& device, unsigned program) {
  load(device);
  run(program);
}

void Engine::connectStream(const std::string& handle, void* buffer) {
  const auto& stream =
      byHandle<stream_connection_error>(state_->interface.streams, handle, "stream");
  require<stream_connection_error>(buffer != nullptr || stream.numElements() == 0,
                                   "stream '{}': the buffer is null", handle);
  connectStream(handle, buffer, static_cast<std::byte*>(buffer) + bytesPerCopy(stream));
}

void Engine::connectStream(const std::string& handle, void* begin, void* end) {
  const auto& stream =
      byHandle<stream_connection_error>(state_->interface.streams, handle, "stream");
  const std::ptrdiff_t part = bytesPerCopy(stream);
  const std::ptrdiff_t whole = bytesBetween(begin, end);
  require<stream_connection_error>(
      part == 0 || (whole > 0 && whole % part == 0),
      "stream '{}' moves {} bytes at a time, and a buffer of {} is no multiple of that", handle,
      part, whole);
  const bool inward = stream.type() == DataStreamType::HostToDeviceFIFO;
  connectStreamToCallback(handle, [=, next = std::ptrdiff_t{0}](void* elements) mutable {
    std::byte* host = static_cast<std::byte*>(begin) + next;
    auto* device = static_cast<std::byte*>(elements);
    std::copy_n(inward ? host : device, part, inward ? device : host);
    next = next + part < whole ? next + part : 0;
  });
}

void Engine::connectStreamToCallback(const std::string& handle, StreamCallbackHandle callback) {
  byHandle<stream_connection_error>(state_->interface.streams, handle, "stream");
  state_->connections.streams.insert_or_assign(handle, std::move(callback));
}

void Engine::connectStreamToCallback(const std::string& handle, unsigned replica,
                                     StreamCallbackHandle callback) {
  requireReplica(replica);
  connectStreamToCallback(handle, std::move(callback));
}

void Engine::connectHostFunction(const std::string& handle, unsigned replica,
                                 HostCallbackHandle function) {
  requireReplica(replica);
  byHandle<stream_connection_error>(state_->interface.functions, handle, "host function");
  state_->connections.functions[handle] = std::move(function);
}

void Engine::writeTensor(const std::string& handle, const void* begin, const void* end) {
  requireLoaded(*state_, "writeTensor");
  const View& view =
      byHandle<tensor_io_state_error>(state_->interface.writes, handle, "host write");
  requireSize(view, handle, bytesBetween(begin, end));
  state_->executor.write(view, begin);
}

void Engine::readTensor(const std::string& handle, void* begin, void* end) {
  requireLoaded(*state_, "readTensor");
  const View& view = byHandle<tensor_io_state_error>(state_->interface.reads, handle, "host read");
  requireSize(view, handle, bytesBetween(begin, end));
  state_->executor.read(view, begin);
}

void Engine::copyToRemoteBuffer(const void* source, const std::string& handle, std::size_t row,
                                unsigned replica) {
  requireReplica(replica);
  const std::span bytes = state_->connections.remoteRow(handle, row);
  std::copy_n(static_cast<const std::byte*>(source), bytes.size(), bytes.begin());
}

void Engine::copyFromRemoteBuffer(const std::string& handle, void* destination, std::size_t row,
                                  unsigned replica) {
  requireReplica(replica);
  std::ranges::copy(state_->connections.remoteRow(handle, row),
                    static_cast<std::byte*>(destination));
}

void Engine::setPrintTensorStream(std::ostream& stream) {
  state_->connections.printStream = &stream;
}

void Engine::printProfileSummary(std::ostream& stream, const OptionFlags& options) const {
  abele::requireKnownOptions(options,
                             {"showVarStorage", "showExecutionSteps", "showOptimizations",
                              "showPerIpuMemoryUsage", "colours"},
                             "printProfileSummary");
  const auto& [module, memory] = state_->executor.compiled();
  stream << fmt::format("Memory: {} bytes that persist, and {} that temporaries share\n",
                        memory.persistentBytes, memory.arenaBytes);
  if (abele::booleanOption(options, "showVarStorage", false)) {
    for (std::size_t id = 0; id < module.variables.size(); ++id) {
      if (memory.placements[id].space == abele::compiler::Placement::Space::None) continue;
      stream << fmt::format("{:>14} {}\n", module.variables[id].byteSize(),
                            module.variables[id].name);
    }
  }
  for (std::size_t program = 0; program < state_->timings.size(); ++program) {
    const auto& [runs, total] = state_->timings[program];
    stream << fmt::format("Program {}: {} runs in {:.6f} s\n", program, runs, total.count());
  }
  if (abele::booleanOption(options, "showExecutionSteps", false)) stream << toString(module);
}

std::string Engine::reportTiming(const TimerTimePoint& start, const TimerTimePoint& end) {
  return fmt::format("Host time: {:.6f} s", std::chrono::duration<double>(end - start).count());
}

}  // namespace poplar
