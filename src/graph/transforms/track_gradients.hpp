#pragma once

#include "graph/ir/value.hpp"

namespace abele {

/// The gradients that the session's tracking method selects. It removes the proxies that mark them.
Values takeTrackedGradients(Graph& graph, Value lossScale);

}  // namespace abele
