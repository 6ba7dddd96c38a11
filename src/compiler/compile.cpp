#include "compiler/compile.hpp"

#include <array>
#include <utility>

#include "compiler/passes.hpp"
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

}  // namespace

CompiledModule compile(program::Module module, const Options& options) {
  applyFloatBehaviour(module);
  if (options.optimise) {
    const auto run = [&](const Pass& pass) {
      logPass(pass.name, [&] { pass.run(module); }, [&] { return toString(module); });
    };
    for (const Pass& pass : pipeline) run(pass);
    // Within one process there is no wait to hide, and a result is best used while in the cache.
    if (options.ranks > 1) run({"delay-collective-results", delayCollectiveResults});
    logPass(
        "group-in-parts", [&] { groupInParts(module, options); }, [&] { return toString(module); });
  }
  MemoryLayout memory = planMemory(module, options.optimise);
  logAt(LogLevel::Debug, "planned {} persistent bytes and an arena of {}", memory.persistentBytes,
        memory.arenaBytes);
  return {std::move(module), std::move(memory), options.ranks};
}

}  // namespace abele::compiler
