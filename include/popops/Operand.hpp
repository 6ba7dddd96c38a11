#pragma once

#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "poplar/Tensor.hpp"
#include "popops/Expr.hpp"

namespace popops {

/// An argument that may be a tensor or a plain number.
class Operand {
 public:
  Operand(poplar::Tensor tensor) : tensor_(std::move(tensor)) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Operand(T value) : number_(value) {}

  /// The number, or a placeholder for the tensor, which is appended to `tensors`.
  expr::Any bind(std::vector<poplar::Tensor>& tensors) const;

 private:
  poplar::Tensor tensor_;
  std::optional<expr::Const> number_;
};

}  // namespace popops
