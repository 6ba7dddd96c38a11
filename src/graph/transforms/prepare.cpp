// The methods of Ir that take it from its model to a graph that can be lowered.

#include "core/error.hpp"
#include "core/log.hpp"
#include "graph/ir/expansion.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"
#include "popart/transforms/prune.hpp"

namespace popart {

abele::ModelGraph& Ir::imported() {
  if (!imported_) imported_ = std::make_shared<abele::ModelGraph>(model_);
  return *imported_;
}

void Ir::registerInputTensors() {
  abele::importInputs(graph_, model_.graph, inputShapes_);
  const bool hasVariables = isTraining() || !options_.constantWeights;
  const abele::TensorSet fixed = abele::staticInputsOf(imported().ops());
  for (const abele::Value stored : imported().initializers()) {
    abele::importInitializer(graph_, {stored->id, stored->data},
                             hasVariables && !fixed.contains(stored.get()));
  }
}

void Ir::constructForwards() {
  model_.opsets = imported().outline().opsets;
  const std::vector<abele::ModelOp*> ops = imported().ops();
  abele::requireSupported(ops, model_.opsets);
  for (const abele::ModelOp* op : ops) abele::expandOp(graph_, *op);
  imported_.reset();
  abele::foldConstants(graph_);
}

void Ir::prepare() {
  if (abele::ModelGraph& model = imported(); isTraining() && abele::untieRunningStatistics(model)) {
    model_ = model.toOnnx([](abele::Value stored) { return stored->data; });
  }
  const auto expand = [&] {
    registerInputTensors();
    constructForwards();
  };
  abele::logPass("expand", expand, [&] { return abele::toString(graph_); });
  abele::applyTransforms(graph_);
  abele::checkAnchors(*this);
  // A session keeps a copy of each Variable on the host.
  for (const abele::Value variable : graph_.getTensors().getOfType(TensorType::Variable)) {
    if (!variable->data) variable->data = abele::Array(variable.type(), variable.shape());
  }
}

void Ir::applyTransform(std::size_t transformId, Graph& graph) {
  abele::require(transformId == Prune::id(), "there is no transform with the id {}", transformId);
  Prune().apply(graph);
}

}  // namespace popart
