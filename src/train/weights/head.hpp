// A model's head is the layer that gives each class its score.

#pragma once

#include <cstdint>

#include "graph/ir/model_graph.hpp"

namespace abele::train {

/// The matrix product or convolution whose scores become `output`, or null.
const ModelOp* findHead(Value output);

/// Gives the head of `output` new random weights for this many classes, and changes the shapes
/// behind it to match. Returns the new weights. Throws if there is no head. A quantised head
/// becomes a float one, and then `output` is no longer valid.
Values replaceHead(ModelGraph& model, Value output, std::int64_t classes, std::uint64_t seed);

}  // namespace abele::train
