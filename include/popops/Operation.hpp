#pragma once

namespace popops {

/// How a reduction combines values.
enum class Operation {
  ADD,
  MUL,
  MIN,
  MAX,
  LOGICAL_AND,
  LOGICAL_OR,
  /// The sum of the squares.
  SQUARE_ADD,
  /// log(sum(exp(x))), without overflow.
  LOG_ADD,
};

}  // namespace popops
