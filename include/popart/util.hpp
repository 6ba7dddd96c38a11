#pragma once

#include <set>

#include "popart/graph.hpp"

namespace popart {

/// The optimizer's scalars that hold the inverse of the loss scale, for all the weights that are
/// trained. A scalar that is worked out from const values alone is not a tensor, and is left out.
std::set<Tensor*> getInverseLossScaleTensors(const Graph& graph);

}  // namespace popart
