// Whether a model can run on another number of samples. It is expanded for two numbers, side by
// side, and each op is looked at before it is expanded. An axis that differs between the two grows
// with the samples, and an op must not hold such an axis to a size that the file has fixed.

#pragma once

#include <cstdint>
#include <optional>

#include "graph/ir/model_graph.hpp"

namespace abele {

struct Growth {
  /// Whether the op is known to take both numbers of samples.
  bool isFree = true;
  /// The one number that it takes, if it has one.
  std::optional<std::int64_t> fixedAt;
};

/// The two graphs have the op's inputs, and `first` has them for this many `samples`.
Growth growthOf(const ModelOp& op, const Graph& first, const Graph& second, std::int64_t samples);

// These ask of an op that both graphs have expanded.

/// Whether a result has another number of axes in each, as a Squeeze's has for one sample.
bool changesRank(const ModelOp& op, const Graph& first, const Graph& second);
/// A Reshape to [8, -1], exported for 8 samples, also takes 16 and then mixes them in pairs.
bool mixesSamples(const ModelOp& op, const Graph& first, const Graph& second);

}  // namespace abele
