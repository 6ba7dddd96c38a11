#include "popart/ir.hpp"

#include "core/error.hpp"
#include "core/log.hpp"
#include "graph/ir/schedule.hpp"

namespace popart {

Ir::Ir() : graph_(*this) {}

Ir::~Ir() = default;

const Optimizer& Ir::getOptimizer() const {
  abele::require(optimizer_ != nullptr, "there is no optimizer");
  return *optimizer_;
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
