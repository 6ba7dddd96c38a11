// Walking back from a value, to the stored tensor or the layer that it comes from.

#pragma once

#include <optional>

#include "graph/ir/uses.hpp"

namespace abele::train {

struct StoredTensor {
  /// An initializer, or the result of a Constant node.
  Value source;
  /// Whether the value that was asked for is the transpose of this matrix.
  bool transposed = false;
};

inline bool isIdentityOrTranspose(const ModelOp& op) { return op.is({"Identity", "Transpose"}); }

/// What a value is, if it is stored, or is an Identity or a Transpose of a stored matrix.
std::optional<StoredTensor> findStored(Value value);

/// Whether it turns scores into probabilities, or their logarithms.
inline bool givesProbabilities(const ModelOp& op) {
  return op.operandCount == 1 && op.is({"Softmax", "LogSoftmax", "Sigmoid"});
}

/// The op that computes a value's elements, before any that only move or cast them. Or null.
inline const ModelOp* lastLayerOf(Value value) { return makerOf(sourceOf(value, keepsElements)); }

}  // namespace abele::train
