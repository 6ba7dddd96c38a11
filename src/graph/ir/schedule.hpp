#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/ir/value.hpp"
#include "popart/ir.hpp"

namespace abele {

/// The order in which ops run: by execution context, and within one by Op::Settings::position as
/// far as their inputs, the modifying of Variables and the `constraints` allow.
std::vector<Op*> schedule(const Graph& graph, const popart::OpsBeforeKey& constraints = {});

/// The ops that the values are computed by, each after those that it needs. The search does not go
/// behind a value for which `isKnown` holds.
std::vector<Op*> ancestors(const Values& values, const std::function<bool(Value)>& isKnown = {});

/// The scheduled ops, a line each. Those of a loop's body follow it, further in.
std::string toString(const Graph& graph, int depth = 0);

}  // namespace abele
