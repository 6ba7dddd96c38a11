// A tensor with a live axis enters and leaves a branch at its bound. Where the branches only slice
// or sum a few live rows, that would cost far more than their work. PyTorch writes such an If for
// each bag of an EmbeddingBag.

#pragma once

#include <optional>

#include "graph/ir/node.hpp"

namespace abele::ops {

/// The results of an If, without any branching. Absent unless it is of that kind.
std::optional<Values> withoutBranching(const Node& node, Value condition);

}  // namespace abele::ops
