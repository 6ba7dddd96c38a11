// Applying operators to values that have a live axis (extent.hpp).

#pragma once

#include "graph/ir/extent.hpp"
#include "graph/ir/operator.hpp"

namespace abele {

/// Whether an op that is about to be added has an input with a live axis, or data for a static one.
bool needsExtents(const Op& op);
/// Adds what such an op stands for, or refuses it.
Values applyWithExtents(const Node& node);

// For the rules of operators: Operator::withExtents.

/// Applies the node's operator to other inputs.
Values reapplied(const Node& node, const Values& inputs);

/// What a primitive does without a rule. It refuses a live axis that it does not keep.
Values onKeptAxes(const Node& node);

/// For a primitive that keeps its shape. If it works along its first input's live axis, it runs at
/// the bound, with this value in the dead rows.
Values withNeutralRows(const Node& node, std::int64_t axis, double neutral);

/// Where a primitive's live axis lies. Each may be `noAxis`.
struct LiveAxes {
  Axes inputs;
  std::int64_t outputs = noAxis;
  /// Among the points of its steps, which then skip the dead rows.
  std::int64_t steps = noAxis;
};

/// Adds the primitive with the count as one more input, once its inputs' sizes have been matched.
Values counted(const Node& node, const LiveAxes& axes);

}  // namespace abele
