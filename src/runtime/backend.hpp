// What a back end offers the layers above it.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "compiler/compile.hpp"
#include "program/view.hpp"
#include "runtime/arena.hpp"

namespace abele::runtime {

class Timings;

/// Serves a HostCall, given its function's number and the addresses of its dense operands.
/// Calls come one at a time, but from other threads too if there are replicas or a Parallel.
using Host = std::function<void(std::int64_t function, std::span<const std::byte* const> inputs,
                                std::span<std::byte* const> outputs)>;

struct ExecutorOptions {
  /// With 0, all that are available. Replicas share them equally.
  int threads = 0;
  /// Keeps the time of each step.
  bool timed = false;
  /// Packs a constant weight once and for all, which takes as much memory again.
  bool packsConstants = false;
  /// Kernels take subnormal floats for zero, and give zero for them. Some CPUs are a hundred times
  /// as slow on these. The host's functions and users' vertices are not affected.
  bool flushesSubnormals = false;
};

/// Owns a compiled module's memory and kernels, and runs its programs.
class Executor {
 public:
  virtual ~Executor() = default;

  /// With a host for each replica. If a step or a host throws, all replicas end, the exception
  /// passes through and the executor stays usable.
  virtual void run(std::size_t program, std::span<const Host> hosts) = 0;
  void run(std::size_t program, const Host& host = {}) { run(program, std::span(&host, 1)); }

  /// Gives Ordinary variables their initial values again.
  virtual void reset() = 0;
  /// Gives the arena's pages back to the system, until the next run.
  virtual void releaseTemporaries() const = 0;

  /// Copies a view of host-visible variables, or its pieces, to or from dense, row-major memory.
  virtual void read(DataType type, std::span<const program::Piece> pieces, void* destination,
                    int replica) const = 0;
  virtual void write(DataType type, std::span<const program::Piece> pieces, const void* source,
                     int replica) = 0;
  void read(const program::View& view, void* destination, int replica = 0) const {
    read(view.type(), view.pieces(), destination, replica);
  }
  void write(const program::View& view, const void* source, int replica = 0) {
    write(view.type(), view.pieces(), source, replica);
  }

  virtual const compiler::CompiledModule& compiled() const = 0;
  /// What the kernels of one replica share while they run.
  virtual std::int64_t workspaceBytes() const = 0;
  /// The packed constants that they keep, which all replicas and the arena's executors share.
  virtual std::vector<std::span<const std::byte>> packedConstants() const = 0;
  std::int64_t packedBytes() const {
    std::int64_t bytes = 0;
    for (const std::span<const std::byte> packed : packedConstants()) bytes += std::ssize(packed);
    return bytes;
  }
  /// How much of those and of its arena was there already when it was made.
  virtual std::int64_t inheritedBytes() const = 0;
  /// The buffers through which Collectives reach other ranks, for all replicas of this one.
  virtual std::int64_t exchangeBytes() const = 0;
  /// Null unless it is timed.
  virtual Timings* timings() const = 0;
};

/// A kind of machine that runs compiled modules.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Those that suit this machine, for an executor with that many threads.
  virtual compiler::Options compilerOptions(int threads) const = 0;
  /// Variables start with their initial values.
  virtual std::unique_ptr<Executor> load(compiler::CompiledModule compiled,
                                         std::shared_ptr<Arena> arena,
                                         const ExecutorOptions& options) const = 0;
};

}  // namespace abele::runtime
