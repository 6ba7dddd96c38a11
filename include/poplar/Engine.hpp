#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "poplar/Device.hpp"
#include "poplar/Executable.hpp"
#include "poplar/Graph.hpp"
#include "poplar/OptionFlags.hpp"
#include "poplar/Program.hpp"
#include "poplar/StreamCallback.hpp"

namespace abele {
struct EngineState;
}

namespace poplar {

/// Is told how much of how much is done.
using ProgressFunc = std::function<void(int, int)>;

/// Gets the addresses of a host function's inputs and outputs.
using HostCallbackHandle = std::function<void(ArrayRef<const void*>, ArrayRef<void*>)>;

/// Abele's own options are "abele.threads" (0, the default, is all) and "abele.optimise".
/// "autoReport.all" or "autoReport.outputExecutionProfile" makes the Engine time each step, and
/// write profile.txt and trace.json to "autoReport.directory" when it is destroyed.
/// "debug.instrument" times the steps for printProfileSummary alone.
/// Poplar's hints, such as "debug.*" and "target.*", are accepted.
Executable compileGraph(const Graph& graph, ArrayRef<program::Program> programs,
                        const OptionFlags& options = {}, const ProgressFunc& progress = {},
                        const DebugContext& debugContext = {});

/// Holds the values of a graph's variables, and runs programs on them.
///
/// Callbacks come one at a time, but those of a replicated graph from several threads.
class Engine {
 public:
  using TimerTimePoint = std::chrono::steady_clock::time_point;

  Engine(const Graph& graph, ArrayRef<program::Program> programs, const OptionFlags& options = {},
         const ProgressFunc& progress = {}, const DebugContext& debugContext = {})
      : Engine(compileGraph(graph, programs, options, progress, debugContext)) {}
  /// A template, so that a braced list always means several programs.
  template <class P, class = std::enable_if_t<std::is_base_of_v<program::Program, P>>>
  Engine(const Graph& graph, const P& program, const OptionFlags& options = {},
         const ProgressFunc& progress = {}, const DebugContext& debugContext = {})
      : Engine(graph, ArrayRef<program::Program>(&program, 1), options, progress, debugContext) {}
  Engine(Executable&& executable, const OptionFlags& options = {});
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  /// Gives the variables their initial values. Connections and remote buffers are kept.
  void load(const Device& device);
  /// Variables keep their values from run to run.
  void run(unsigned program = 0, const std::string& debugName = "");
  void loadAndRun(const Device& device, unsigned program = 0);

  /// Every Copy uses this buffer. It has a part for each replica, unless the stream is broadcast.
  void connectStream(const std::string& handle, void* buffer);
  /// Each Copy uses the next part of the buffer, which starts again after the last.
  void connectStream(const std::string& handle, void* begin, void* end);
  template <class T>
  void connectStream(const std::string& handle, std::vector<T>& buffer) {
    connectStream(handle, buffer.data(), buffer.data() + buffer.size());
  }
  /// For each Copy it is called for every replica in order, or once if the stream is broadcast.
  void connectStreamToCallback(const std::string& handle, StreamCallbackHandle callback);
  /// For one replica. A broadcast stream has only replica 0.
  void connectStream(const std::string& handle, unsigned replica, void* begin, void* end);
  void connectStreamToCallback(const std::string& handle, unsigned replica,
                               StreamCallbackHandle callback);
  void connectHostFunction(const std::string& handle, unsigned replica,
                           HostCallbackHandle function);

  /// Move a tensor's bytes in row-major order. The buffer holds each replica's in turn, and no
  /// more.
  void writeTensor(const std::string& handle, const void* begin, const void* end);
  void readTensor(const std::string& handle, void* begin, void* end);
  template <class T>
  void writeTensor(const std::string& handle, ArrayRef<T> values) {
    writeTensor(handle, values.begin(), values.end());
  }

  /// Move one row.
  void copyToRemoteBuffer(const void* source, const std::string& handle, std::size_t row,
                          unsigned replica = 0);
  void copyFromRemoteBuffer(const std::string& handle, void* destination, std::size_t row,
                            unsigned replica = 0);

  /// Where PrintTensor writes. The stream must outlive the runs.
  void setPrintTensorStream(std::ostream& stream);
  void setPrintStream(std::ostream& stream) { setPrintTensorStream(stream); }

  /// The memory that variables take, and the measured time of each program and timed step.
  /// "showVarStorage" lists the variables, and "showExecutionSteps" the compiled steps.
  void printProfileSummary(std::ostream& stream, const OptionFlags& options = {}) const;
  TimerTimePoint getTimeStamp() const { return std::chrono::steady_clock::now(); }
  static std::string reportTiming(const TimerTimePoint& start, const TimerTimePoint& end);

  /// For Abele's own layers.
  explicit Engine(std::unique_ptr<abele::EngineState> state);
  abele::EngineState& state() const { return *state_; }

 private:
  std::unique_ptr<abele::EngineState> state_;
};

}  // namespace poplar
