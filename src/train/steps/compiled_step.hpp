#pragma once

#include <memory>
#include <string>
#include <vector>

#include "abele/dataset.hpp"
#include "graph/lowering/executable.hpp"

namespace abele::train {

/// A step's graph, expanded and transformed.
struct StepGraph {
  std::unique_ptr<popart::Ir> ir;
  /// What a run returns, in order.
  std::vector<std::string> outputs;
  /// Whether it lowers its first output.
  bool updates = false;
};

/// A network, perhaps with its loss, gradients and update, compiled for inputs of one shape.
class CompiledStep {
 public:
  CompiledStep(StepGraph graph, Parameters& parameters, std::shared_ptr<runtime::Arena> arena);

  /// Returns the outputs, each with the values of all micro-batches. A step of training ends at a
  /// loss that is not finite, before its backward pass and its update.
  std::vector<Array> run(const Arrays& inputs);
  /// A run that fails leaves the running statistics as they were. So, above, does one whose update
  /// loss scaling skips.
  void run(popart::IStepIO& io);
  /// Runs a timed step again and again, for about a second. The first run, which touches the memory
  /// for the first time, does not count.
  Profile profile(const Arrays& inputs);

  /// Whether the last run failed so late that it may have updated some of the weights.
  bool isMidUpdate() const { return isMidUpdate_; }
  const StepGraph& graph() const { return graph_; }
  Executable& executable() { return executable_; }

 private:
  Arrays statistics() const;
  void restore(const Arrays& statistics);

  StepGraph graph_;
  Parameters& parameters_;
  /// The running statistics that it updates.
  std::vector<std::string> statistics_;
  Executable executable_;
  bool isMidUpdate_ = false;
};

}  // namespace abele::train
