#include <utility>

#include "poplar/backend.hpp"
#include "poplar/emission.hpp"
#include "poplar/engine_options.hpp"
#include "poplar/executable.hpp"
#include "poplar/load_settings.hpp"

namespace poplar {

Executable compileGraph(const Graph& graph, ArrayRef<program::Program> programs,
                        const OptionFlags& options, const ProgressFunc& progress,
                        const DebugContext& /*debugContext*/) {
  abele::requireEngineOptions(options);
  abele::compiler::Options tuned =
      abele::currentBackend().compilerOptions(abele::threadsOption(options));
  tuned.optimise = abele::booleanOption(options, "abele.optimise", true);
  const abele::LoadSettings loadSettings(options);
  if (progress) progress(0, 100);

  const abele::GraphState& state = *graph.state();
  abele::Emitter emitter(state);
  const auto replicas = static_cast<int>(state.replicas);
  tuned.ranks = abele::ranksOption(options, replicas);
  abele::program::Module module{state.snapshot(), {}, replicas / tuned.ranks};
  std::vector<std::set<std::string>> streamsUsed;
  for (const program::Program& program : programs) {
    module.programs.push_back(
        abele::program::Builder::build(module.variables, emitter.body(program)));
    streamsUsed.push_back(std::exchange(emitter.streams, {}));
  }
  if (loadSettings.needSteps()) {
    module.programs.push_back(abele::program::Builder::build(
        module.variables, [&](auto& builder) { loadSettings.emit(state, builder); }));
  }
  Executable executable(std::make_unique<abele::ExecutableState>(abele::ExecutableState{
      abele::compiler::compile(std::move(module), tuned), std::move(emitter).actions(), state.host,
      options, std::move(streamsUsed)}));
  if (progress) progress(100, 100);
  return executable;
}

}  // namespace poplar
