#pragma once

namespace popart {

/// Whether an op's results are kept for the backward pass, or are computed again there.
enum class RecomputeType { Undefined, Checkpoint, Recompute, Recomputed };

}  // namespace popart
