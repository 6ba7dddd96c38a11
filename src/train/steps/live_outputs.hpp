// Outputs whose size is known only at run time. A step delivers each at its bound, beside its
// count.

#pragma once

#include <string>
#include <vector>

#include "abele/array.hpp"
#include "popart/ir.hpp"

namespace abele::train {

/// The outputs, and after them the counts that they need.
std::vector<std::string> withCounts(const popart::Ir& ir, std::vector<std::string> outputs);

/// Anchors those counts.
popart::Ir& reportingCounts(popart::Ir& ir);

/// Takes what a run delivered for `withCounts`, and gives the outputs at their true sizes.
std::vector<Array> atTrueSizes(const popart::Ir& ir, const std::vector<std::string>& outputs,
                               const std::vector<Array>& delivered);

}  // namespace abele::train
