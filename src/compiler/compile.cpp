#include "compiler/compile.hpp"

#include <array>
#include <utility>

#include "compiler/passes.hpp"
#include "core/limits.hpp"
#include "core/log.hpp"
#include "program/print.hpp"

namespace abele::compiler {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(program::Module&);
};

constexpr auto pipeline = std::to_array<Pass>({
    {"drop-dead-steps", dropDeadSteps},  // First, so that dead readers hold up no other pass.
    {"elide-copies", elideCopies},
    {"fuse-maps", fuseMaps},
    {"drop-dead-steps", dropDeadSteps},  // Drops the stores between fused Maps.
    {"recompute-cheap-values", recomputeCheapValues},
    {"drop-dead-steps", dropDeadSteps},
});

/// No pass takes more than this beside the module itself.
void requireRoomForPass(const program::Module& module) {
  constexpr double bytesPerStep = 768;
  double bytes = 0;
  for (const program::Sequence& steps : module.programs) {
    forEachStep(steps, [&](const program::Step&) { bytes += bytesPerStep; });
  }
  requireMemory(bytes, "compiling the program");
}

/// The passes leave most variables unused, and a compiled module may be kept for long.
void emptyUnusedVariables(program::Module& module, const MemoryLayout& memory) {
  for (std::size_t id = 0; id < module.variables.size(); ++id) {
    if (memory.placements[id].space != Placement::Space::None) continue;
    module.variables[id].name.clear();
    module.variables[id].name.shrink_to_fit();
    module.variables[id].data = {};
  }
  module.variables.shrink_to_fit();
}

}  // namespace

CompiledModule compile(program::Module module, const Options& options) {
  const auto run = [&](std::string_view name, const auto& pass) {
    requireRoomForPass(module);
    logPass(name, [&] { pass(module); }, [&] { return toString(module); });
  };
  applyFloatBehaviour(module);
  if (options.optimise) {
    for (const Pass& pass : pipeline) run(pass.name, pass.run);
    // Within one process there is no wait to hide, and a result is best used while in the cache.
    if (options.ranks > 1) run("delay-collective-results", delayCollectiveResults);
    run("group-in-parts", [&](program::Module& whole) { groupInParts(whole, options); });
  }
  requireRoomForPass(module);
  MemoryLayout memory = planMemory(module, options.optimise);
  logAt(LogLevel::Debug, "planned {} persistent bytes and an arena of {}", memory.persistentBytes,
        memory.arenaBytes);
  emptyUnusedVariables(module, memory);
  return {std::move(module), std::move(memory), options.ranks};
}

}  // namespace abele::compiler
