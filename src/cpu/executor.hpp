#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "compiler/compile.hpp"
#include "program/view.hpp"

namespace abele::cpu {

class Timings;

/// Serves a HostCall, given its function's number and the addresses of its dense operands.
/// Calls come one at a time, but from other threads too if there are replicas or a Parallel.
using Host = std::function<void(std::int64_t function, std::span<const std::byte* const> inputs,
                                std::span<std::byte* const> outputs)>;

struct ExecutorOptions {
  /// Keeps the time of each step.
  bool timed = false;
  /// Packs a constant weight once and for all, which takes as much memory again.
  bool packsConstants = false;
  /// Kernels take subnormal floats for zero, and give zero for them. Some CPUs are a hundred times
  /// as slow on these. The host's functions and users' vertices are not affected.
  bool flushesSubnormals = false;
};

/// Owns a compiled module's memory, and runs its programs. Each step is bound to a kernel once.
class Executor {
 public:
  /// Variables start with their initial values. With `threads` 0 it uses all that are available.
  /// Replicas share the threads equally.
  explicit Executor(compiler::CompiledModule compiled, int threads = 0,
                    ExecutorOptions options = {});
  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;
  ~Executor();

  /// If a step or the host throws, the exception passes through and the executor stays usable.
  void run(std::size_t program, const Host& host = {});
  /// With a host for each replica. A failure in one ends them all.
  void run(std::size_t program, std::span<const Host> hosts);

  /// Gives Ordinary variables their initial values again.
  void reset();
  /// Gives the memory of temporaries and of kernels back to the system, until the next run.
  void releaseTemporaries() const;

  /// Copies a view of host-visible variables, or its pieces, to or from dense, row-major memory.
  void read(DataType type, std::span<const program::Piece> pieces, void* destination,
            int replica = 0) const;
  void write(DataType type, std::span<const program::Piece> pieces, const void* source,
             int replica = 0);
  void read(const program::View& view, void* destination, int replica = 0) const {
    read(view.type(), view.pieces(), destination, replica);
  }
  void write(const program::View& view, const void* source, int replica = 0) {
    write(view.type(), view.pieces(), source, replica);
  }

  const compiler::CompiledModule& compiled() const;
  /// What the kernels of one replica share while they run.
  std::int64_t workspaceBytes() const;
  /// The packed weights that they keep.
  std::int64_t packedBytes() const;
  /// The buffers through which Collectives reach other ranks, for all replicas of this one.
  std::int64_t exchangeBytes() const;
  /// Null unless it is timed.
  Timings* timings() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace abele::cpu
