#include "train/weights/model.hpp"

#include <utility>

namespace abele::train {

Model::Model(OnnxModel given, const TrainerOptions& options)
    : graph(std::move(given)), choice(chooseWeights(graph, options)) {
  handOverWeights();
}

void Model::handOverWeights() {
  for (const Value stored : graph.initializers()) {
    if (isFloat(stored.type())) parameters.write(stored->id, std::exchange(stored->data, {}));
  }
}

OnnxModel Model::toOnnx(const std::function<Array(Value)>& valueOf) const {
  return graph.toOnnx(
      [&](Value stored) { return isFloat(stored.type()) ? valueOf(stored) : stored->data; });
}

}  // namespace abele::train
