#pragma once

namespace popnn {

/// The gradients of SIGMOID, RELU, TANH and the softmaxes are computed from the function's output.
/// The others' are computed from its input.
enum class NonLinearityType {
  SIGMOID,
  /// clamp(0.2 x + 0.5, 0, 1).
  HARD_SIGMOID,
  RELU,
  TANH,
  /// The approximation by tanh.
  GELU,
  GELU_ERF,
  /// x * sigmoid(x).
  SWISH,
  /// Over the last dimension. It is always computed as SOFTMAX_STABLE is.
  SOFTMAX,
  /// With the maximum subtracted first.
  SOFTMAX_STABLE,
  /// SOFTMAX_STABLE times SOFTMAX_SCALING, which uses more of a half's range.
  SOFTMAX_SCALED,
};

inline constexpr float SOFTMAX_SCALING = 62000;

}  // namespace popnn
