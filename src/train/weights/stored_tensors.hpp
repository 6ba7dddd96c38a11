// Walking back from a value, to the stored tensor or the layer that it comes from.

#pragma once

#include <optional>
#include <string>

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

struct StoredWeight : StoredTensor {
  /// That of the value that was asked for.
  DataType type;
  /// Whether it is cast or dequantised on the way.
  bool isConverted;
};

/// Whether it reads codes, each followed by its scale and its zero point, and gives codes.
inline bool isQLinear(const ModelOp& op) { return op.type().starts_with("QLinear"); }
/// The operator that does to floats what the op does.
inline std::string plainTypeOf(const ModelOp& op) {
  return op.type().substr(isQLinear(op) ? std::string_view("QLinear").size() : 0);
}

inline bool isQuantization(const ModelOp& op) {
  return op.is({"QuantizeLinear", "DequantizeLinear"});
}
inline bool convertsWeight(const ModelOp& op) { return isQuantization(op) || op.type() == "Cast"; }

/// As findStored, but it also goes back through conversions.
std::optional<StoredWeight> findWeight(Value value);
/// The type of the real values that a scale of quantisation gives.
DataType typeOfScale(Value scale);
/// What the codes were rounded from, or none.
Value beforeQuantization(Value codes);

/// Whether it turns scores into probabilities, or their logarithms.
inline bool givesProbabilities(const ModelOp& op) {
  return (op.operandCount == 1 && op.is({"Softmax", "LogSoftmax", "Sigmoid"})) ||
         op.is({"QLinearSoftmax", "QLinearSigmoid"});
}

/// The op that computes a value's elements, before any that only move, cast or round them. Or null.
inline const ModelOp* lastLayerOf(Value value) {
  return makerOf(
      sourceOf(value, [](const ModelOp& op) { return keepsElements(op) || isQuantization(op); }));
}

}  // namespace abele::train
