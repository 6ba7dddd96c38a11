// What a classifier's own ops say of its outputs. scikit-learn's converter writes such models.

#pragma once

#include <string>
#include <vector>

#include "graph/ir/model_graph.hpp"

namespace abele::train {

/// Whether the value is probabilities, and not scores or logarithms.
bool holdsProbabilities(Value value);

/// The classes in the order of the scores. Empty if no op lists them.
std::vector<std::string> classesListedIn(const ModelGraph& model);

/// The model's outputs, but for a predicted class that stands beside the scores.
std::vector<std::string> outputsWithScores(const ModelGraph& model);

}  // namespace abele::train
