#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>

#include "abele/profile.hpp"
#include "graph/ir/value.hpp"
#include "graph/lowering/parameters.hpp"
#include "graph/lowering/streams.hpp"
#include "popart/ir.hpp"
#include "poplar/Engine.hpp"

namespace abele {

class GraphLowering;
namespace runtime {
class Arena;
}

bool isOptimizerState(const TensorId& id);

/// What an Ir would take, with all its replicas.
struct Forecast {
  /// What it adds for good to the memory of its model and of its Parameters.
  std::int64_t lastingBytes = 0;
  /// The two parts of its arena.
  std::int64_t temporaryBytes = 0;
  std::int64_t scratchBytes = 0;
  /// Of one run of one replica, as program::workOf counts it.
  double work = 0;
};

/// What an Executable keeps alive, besides its Parameters and its arena.
struct Holdings {
  /// An estimate.
  std::int64_t ownBytes = 0;
  /// As they are given, and as they are packed. Others may hold them too.
  std::vector<std::span<const std::byte>> constants;
};

/// A prepared Ir, lowered and compiled.
class Executable {
 public:
  /// A Variable that the parameters lack starts as its tensor's data. They and the Ir must outlive
  /// this. Executables that share an arena must not run at once.
  Executable(popart::Ir& ir, Parameters& parameters, std::shared_ptr<runtime::Arena> arena);
  /// Compiles, and reserves addresses that it never touches, so that this takes no memory. The
  /// parameters are then good only for further forecasts.
  static Forecast forecast(popart::Ir& ir, Parameters& parameters);

  /// If it fails, the unfinished batch adds nothing to the next one.
  void run(popart::IStepIO& stepIO);

  const poplar::Engine& engine() const { return *engine_; }
  MemorySummary memory() const;
  Holdings holdings() const;
  /// Empties the Ir but for what a run needs: the inputs, the anchors and the Variables. After this
  /// `stateIds` finds none.
  void dropOps();
  void releaseTemporaries() const;
  /// The mean of the runs since the last takeProfile.
  Profile profile() const;
  Profile takeProfile();
  std::optional<std::chrono::duration<double>> lastRunTime() const { return lastRunTime_; }

  /// The Variables that are on the device, which leaves out any that no session uses.
  const Values& variables() const { return variables_; }
  /// Those of them that one run leaves for the next: the weights that it changes, the optimizer's
  /// state, the loss scale's factor and the random state.
  std::vector<TensorId> stateIds() const;
  /// The optimizer's scalars are its own, and all other Variables are shared.
  Parameters& holderOf(const TensorId& id) {
    return ir_.optimizerScalars.contains(id) ? scalars_ : parameters_;
  }
  /// Changes the hyper-parameters that are not const. Throws if anything else differs.
  void setOptimizer(const popart::Optimizer& optimizer);

 private:
  /// The memory of the Variables that no Parameters own yet.
  using Fresh = std::map<TensorId, Parameters::Entry>;

  Executable(popart::Ir& ir, Parameters& parameters)
      : ir_(ir), parameters_(parameters), streams_(ir) {}
  Fresh compile(std::shared_ptr<runtime::Arena> arena);
  Fresh bindStoredTensors(poplar::Graph& graph, GraphLowering& lowering);
  /// What it will write to, once compiled, besides the Parameters.
  Forecast needs() const;

  popart::Ir& ir_;
  Parameters& parameters_;
  Parameters scalars_;
  Streams streams_;
  Values variables_;
  std::optional<poplar::Engine> engine_;
  /// Since the last profile.
  std::int64_t runs_ = 0;
  std::chrono::duration<double> runTime_{};
  std::optional<std::chrono::duration<double>> lastRunTime_;
};

}  // namespace abele
