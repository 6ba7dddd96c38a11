#pragma once

#include <string_view>

#include "graph/ir/registry.hpp"
#include "popops/Expr.hpp"

namespace abele::ops {

namespace expr = popops::expr;
using Expr = expr::Any;
using expr::_1, expr::_2, expr::_3;

/// The types that an element-wise operator takes.
enum class Takes { Floats, Numbers, Integers, Bools, Anything };

/// The shape rule of operands of one type, broadcast together.
TensorInfo broadcastInputs(const Node& node, Takes takes);

/// Lowers to one Map of the formula, in which _1, _2, ... are the inputs.
poplar::Tensor mapInputs(Lowering& lowering, const Expr& formula);

/// The lowering of an operator whose output is its first input.
poplar::Tensor passOn(const Node& node, Lowering& lowering);

/// `dx`, but 0 where `dy` is. A result that the model discards may be infinite or NaN, and its
/// gradient of 0 times that would be NaN.
inline Value unlessDiscarded(Value dy, Value dx) { return where(equal(dy, 0), 0, dx); }

/// y = f(x), in which x is _1. Its gradient is a function of x, y and dy.
Operator unary(std::string_view name, Takes takes, const Expr& formula,
               Value (*gradient)(Value x, Value y, Value dy) = nullptr);

/// y = f(a, b), with broadcasting.
Operator binary(std::string_view name, Takes takes, const Expr& formula,
                Values (*gradient)(Value a, Value b, Value y, Value dy) = nullptr,
                std::string_view domain = onnxDomain);

}  // namespace abele::ops
