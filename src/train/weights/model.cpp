#include "train/weights/model.hpp"

#include <algorithm>
#include <utility>

#include "graph/ir/unrolling.hpp"
#include "models/inference_mode.hpp"
#include "models/linear_weights.hpp"

namespace abele::train {

ModelGraph importForTraining(OnnxModel model, WeightRules rules) {
  return ModelGraph(models::withLinearWeightsStored(models::asItWasTrained(std::move(model))),
                    /*lifts=*/rules == WeightRules::Evidence);
}

Model::Model(OnnxModel given, const TrainerOptions& options, WeightRules rules)
    : graph(importForTraining(std::move(given), rules)),
      choice(chooseWeights(graph, options, rules)) {
  // Its checksum and its file are made from a copy, and the time to refuse that is before any work.
  requireRoomForNodes(static_cast<double>(graph.ops().size()));
  handOverWeights();
}

void Model::handOverWeights() {
  weights = graph.initializers();
  std::erase_if(weights, [](Value stored) { return !isFloat(stored.type()); });
  for (const Value weight : weights) parameters.write(weight->id, std::exchange(weight->data, {}));
}

OnnxModel Model::toOnnx(const std::function<Array(Value)>& valueOf) const {
  return graph.toOnnx(
      [&](Value stored) { return isFloat(stored.type()) ? valueOf(stored) : stored->data; });
}

OnnxModel Model::toSave(const std::function<Array(Value)>& valueOf) const {
  OnnxModel saved = toOnnx(valueOf);
  choice.adapters.prepareToSave(saved.graph, graph);
  return models::inInferenceMode(std::move(saved));
}

Parameters Model::lendWeights() const {
  Parameters borrower;
  for (const Value weight : weights) borrower.write(weight->id, parameters.read(weight->id));
  return borrower;
}

}  // namespace abele::train
