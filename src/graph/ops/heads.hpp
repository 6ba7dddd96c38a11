// The parts that all kinds of attention share. With heads split, a tensor is
// [batch, heads, sequence, width].

#pragma once

#include <cstdint>

#include "graph/ir/node.hpp"

namespace abele::ops {

/// From [batch, sequence, heads * width], and back.
Value splitHeads(Value x, std::int64_t heads);
Value mergeHeads(Value x);

/// Repeats each head until there are `heads`, as grouped-query attention does.
Value repeatHeads(Value x, std::int64_t heads);

/// scale * q k^T. Each side takes a root of the scale, so that half precision does not overflow.
Value attentionScores(Value q, Value k, double scale);

/// 0 where the BOOL is true and minus infinity elsewhere, to add to scores.
Value biasFromMask(Value allowed, DataType type);

/// The softmax of scores + bias along the last axis, and zeros where a whole row is masked.
Value maskedSoftmax(Value scores, Value bias);

/// Rotates pairs within the first 2 * cos.shape().back() entries of the last axis. A pair is two
/// neighbours if `interleaved`, and otherwise entry i of each half.
Value rotate(Value x, Value cos, Value sin, bool interleaved);

}  // namespace abele::ops
