#pragma once

#include <functional>

#include "graph/lowering/parameters.hpp"
#include "train/weights/choice.hpp"

namespace abele::train {

/// With its layers as they were in training, and all that could be a weight as an initializer.
ModelGraph importForTraining(OnnxModel model, WeightRules rules);

/// A model that has been imported. Its floating-point initializers are in `parameters` alone.
struct Model {
  /// As it stands, with nothing to train.
  explicit Model(OnnxModel given) : graph(std::move(given)) { handOverWeights(); }
  /// With the weights that the options choose, and any that they add.
  Model(OnnxModel given, const TrainerOptions& options, WeightRules rules);

  /// The graph as a file has it. `valueOf` gives each floating-point initializer, or no array to
  /// leave it out.
  OnnxModel toOnnx(const std::function<Array(Value)>& valueOf) const;

  /// The same, in inference mode, and with nodes for the adapters that do not merge.
  OnnxModel toSave(const std::function<Array(Value)>& valueOf) const;
  Array merged(const std::string& weight) const {
    return choice.adapters.merged(weight, parameters).as(graph.find(weight).type());
  }
  /// A weight in the file's type, which its master copy may not have. It may share the elements.
  Array valueOf(const std::string& weight) const {
    return parameters.read(weight).as(graph.find(weight).type());
  }
  /// Other Parameters, which borrow the weights as they are now.
  Parameters lendWeights() const;

  ModelGraph graph;
  ChosenWeights choice;
  /// The floating-point initializers.
  Values weights;
  Parameters parameters;

 private:
  void handOverWeights();
};

}  // namespace abele::train
