// The methods of Ir that take it from its model to a graph that can be lowered.

#include "core/error.hpp"
#include "core/log.hpp"
#include "graph/ir/import.hpp"
#include "graph/ir/inline_calls.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/onnx/ties.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"
#include "popart/transforms/prune.hpp"

namespace popart {

void Ir::registerInputTensors() {
  abele::importInputs(graph_, model_.graph, inputShapes_);
  const bool hasVariables = isTraining() || !options_.constantWeights;
  const abele::OnnxModel flat = abele::inlineCalls(model_);
  const std::set<std::string> fixed = abele::staticInputsOf(flat.graph, flat.opsets);
  for (const abele::OnnxInitializer& initializer : model_.graph.initializers) {
    abele::importInitializer(graph_, initializer,
                             hasVariables && !fixed.contains(initializer.name));
  }
}

void Ir::constructForwards() {
  const abele::OnnxModel flat = abele::inlineCalls(model_);
  model_.opsets = flat.opsets;
  abele::importNodes(graph_, flat.graph, flat.opsets);
  abele::foldConstants(graph_);
}

void Ir::prepare() {
  const auto import = [&] {
    if (isTraining()) abele::untieRunningStatistics(model_);
    registerInputTensors();
    constructForwards();
  };
  abele::logPass("import", import, [&] { return abele::toString(graph_); });
  abele::applyTransforms(graph_);
}

void Ir::applyTransform(std::size_t transformId, Graph& graph) {
  abele::require(transformId == Prune::id(), "there is no transform with the id {}", transformId);
  Prune().apply(graph);
}

}  // namespace popart
