#include "popart/ir.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "popart/ir/import.hpp"
#include "popart/ir/inline_calls.hpp"
#include "popart/ir/schedule.hpp"
#include "popart/onnx/ties.hpp"
#include "popart/transforms/prune.hpp"
#include "popart/transforms/transforms.hpp"

namespace popart {

Ir::Ir() : graph_(*this) {}

Ir::~Ir() = default;

const Optimizer& Ir::getOptimizer() const {
  abele::require(optimizer_ != nullptr, "there is no optimizer");
  return *optimizer_;
}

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

Graph& Ir::createGraph(const std::string& name) {
  for (const Graph* graph : getAllGraphs()) {
    abele::require(graph->name() != name, "there is a graph named '{}' already", name);
  }
  return *subgraphs_.emplace_back(std::make_unique<Graph>(*this, name));
}

std::vector<const Graph*> Ir::getAllGraphs() const {
  std::vector<const Graph*> graphs{&graph_};
  for (const auto& subgraph : subgraphs_) graphs.push_back(subgraph.get());
  return graphs;
}

std::vector<Op*> Ir::getOpSchedule(const OpsBeforeKey& constraints, RequireOptimalSchedule) const {
  return abele::schedule(graph_, constraints);
}

void Ir::logIr() const {
  if (abele::logLevel() > abele::LogLevel::Info) return;
  abele::logAt(abele::LogLevel::Info, "the main graph:\n{}", abele::toString(graph_));
}

}  // namespace popart
