#pragma once

#include <cstdint>
#include <vector>

#include "program/module.hpp"

namespace abele::compiler {

/// Where a variable lives while the module runs.
struct Placement {
  enum class Space {
    /// No step and no host access touches it, or it is an Index.
    None,
    /// In the variable's own `data`: a Constant or an External.
    Data,
    /// In the block that keeps its contents between runs.
    Persistent,
    /// In the block that temporaries share.
    Arena,
  };

  Space space = Space::None;
  /// In bytes from the start of the block, a multiple of 64.
  std::int64_t offset = 0;
  /// For a local of a Parts step: how much further on it lies in each next lane.
  std::int64_t laneBytes = 0;
};

/// Two variables of one Map may share their place: an output may then coincide exactly with a dense
/// input whose elements have the same size.
struct MemoryLayout {
  /// By variable.
  std::vector<Placement> placements;
  std::int64_t persistentBytes = 0;
  std::int64_t arenaBytes = 0;
  /// How much of the arena is in use at each step, in the order of forEachStep over the programs.
  std::vector<std::int64_t> liveBytes;
};

struct CompiledModule {
  program::Module module;
  MemoryLayout memory;
  /// As in Options.
  int ranks = 1;
};

struct Options {
  /// When false, every step runs as written and every variable has memory of its own.
  bool optimise = true;
  /// How many processes each run the module's replicas. Collectives and constants number the
  /// replicas through all of them.
  int ranks = 1;

  // These tell what is fast on the device. The result runs on any, and gives the same bits.

  int threads = 1;
  /// The cache that each thread has to itself.
  std::int64_t cacheBytes = 512 << 10;
  /// The fewest rows for which a product runs at nearly its full speed.
  std::int64_t partRows = 48;
};

/// Optimises the module and plans its memory. No pass changes a bit of any result.
CompiledModule compile(program::Module module, const Options& options = {});

}  // namespace abele::compiler
