#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "abele/profile.hpp"
#include "graph/ir/value.hpp"
#include "graph/lowering/streams.hpp"
#include "popart/ir.hpp"
#include "poplar/Engine.hpp"

namespace abele {

class GraphLowering;

bool isOptimizerState(const TensorId& id);

/// The device's copy of the Variables, which several sessions may share.
struct VariableStore {
  struct Entry {
    TensorInfo info;
    Axes memoryOrder;
    Array storage;
    /// For a constant: the elements that it is a reordered copy of.
    Array source = {};
  };

  std::map<TensorId, Entry> entries;
  /// The constants that are wanted in another order than the model's, such as frozen filters.
  std::map<TensorId, Entry> constants;
  /// Whether weightsFromHost has been called since the host's weights were last reset.
  bool isCurrent = false;
  std::uint64_t seed = 0;
};

/// What an Ir would take, with all its replicas.
struct Forecast {
  /// What it adds for good to the memory of its model and of the store.
  std::int64_t lastingBytes = 0;
  /// What releaseTemporaries gives back.
  std::int64_t temporaryBytes = 0;
  /// Of one run of one replica, as program::workOf counts it.
  double work = 0;
};

/// A prepared Ir, lowered and compiled.
class Executable {
 public:
  /// Variables that are new to the store start with their values on the host.
  Executable(const popart::Ir& ir, VariableStore& store);

  /// Compiles, and reserves addresses that it never touches, so that this takes no memory. The
  /// store is then good only for further forecasts.
  static Forecast forecast(const popart::Ir& ir, VariableStore& store);

  /// If it fails, the unfinished batch adds nothing to the next one.
  void run(popart::IStepIO& stepIO);

  const poplar::Engine& engine() const { return *engine_; }
  MemorySummary memory() const;
  void releaseTemporaries() const;
  /// The mean of the runs since the last takeProfile.
  Profile profile() const;
  Profile takeProfile();
  std::optional<std::chrono::duration<double>> lastRunTime() const { return lastRunTime_; }

  /// The Variables that are on the device, which leaves out any that no session uses.
  const Values& variables() const { return variables_; }
  Array read(Value variable);
  void write(Value variable, const Array& value);

 private:
  explicit Executable(const popart::Ir& ir) : ir_(ir), streams_(ir) {}

  /// These two return the tensors that must be written before the first run.
  Values compile(VariableStore& store);
  Values bindStoredTensors(poplar::Graph& graph, GraphLowering& lowering, VariableStore& store);
  /// What it will write to, once compiled, if these Variables are new to the store.
  Forecast needs(const Values& fresh) const;

  const popart::Ir& ir_;
  Streams streams_;
  Values variables_;
  std::optional<poplar::Engine> engine_;
  /// Since the last profile.
  std::int64_t runs_ = 0;
  std::chrono::duration<double> runTime_{};
  std::optional<std::chrono::duration<double>> lastRunTime_;
};

}  // namespace abele
