// How ops use a stored matrix, whether that is plain, cast or quantised, and whether they are
// fused.

#pragma once

#include <optional>
#include <vector>

#include "graph/ir/uses.hpp"

namespace abele::train {

/// Where an op has the matrix.
enum class MatrixRole {
  LeftFactor,
  RightFactor,
  /// A right factor, in a product that the op goes on to work with.
  InnerFactor,
  /// The op looks up its rows.
  Table
};

struct MatrixUse {
  MatrixRole role;
  /// The stored tensor.
  Value source;
  /// Of the real matrix that the tensor stands for.
  Shape shape;
  /// In which the op works with it.
  DataType type;
  /// Whether the op gets other numbers than the stored ones.
  bool isConverted = false;
  /// Whether it works on the matrix's transpose.
  bool transposes = false;

  /// The other factor before any quantisation that the op needs, or the indices of the rows.
  Value other;
  bool transposesOther = false;
  /// What the op multiplies the product by, and what it adds.
  double factor = 1;
  Value bias;
  /// What gives the result: the op itself, or the Mul that scales its integer sums.
  ModelOp* end = nullptr;

  /// Whether the matrix's first axis is the one that the product sums over.
  bool inputsFirst() const { return (role != MatrixRole::LeftFactor) != transposes; }
  std::int64_t inputCount() const { return shape[inputsFirst() ? 0 : 1]; }
  std::int64_t outputCount() const { return shape[inputsFirst() ? 1 : 0]; }
};

/// The ops that read the tensor, behind any that transpose or convert it.
std::vector<Use> readersOfMatrix(Value stored);
/// None unless the op multiplies by a stored matrix there, or looks up its rows.
std::optional<MatrixUse> asMatrixUse(const Use& use);
/// The use of its right factor, if the op is a product by a stored matrix.
std::optional<MatrixUse> asLinearLayer(ModelOp& op);

}  // namespace abele::train
