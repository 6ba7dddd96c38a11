#include "graph/ir/op_lowering.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

const Operator bitShift{
    .name = "BitShift",
    .inputs = {2},
    .infer =
        [](const Node& n) {
          const std::string direction = n.text("direction");
          require(direction == "LEFT" || direction == "RIGHT",
                  "'direction' must be LEFT or RIGHT, but is {}", direction);
          return broadcastInputs(n, Takes::Integers);
        },
    .lower =
        [](const Node& n, Lowering& l) {
          if (n.text("direction") == "LEFT") return mapInputs(l, expr::Shl(expr::_1, expr::_2));
          if (isSigned(n.input().type())) return mapInputs(l, expr::ShrSE(expr::_1, expr::_2));
          return mapInputs(l, expr::Shr(expr::_1, expr::_2));
        },
};

const Operator bitCast{
    .name = "BitCast",
    .infer =
        [](const Node& n) {
          const DataType type = dataTypeFromOnnx(n.integer("to"));
          // Kernels rely on a BOOL's byte being 0 or 1.
          require(sizeOf(type) == sizeOf(n.input().type()) && type != DataType::BOOL,
                  "the bits of {} cannot be read as {}", n.input().type(), type);
          return TensorInfo(type, n.input().shape());
        },
    .gradient = noGradient,
    .lower = [](const Node& n,
                Lowering& l) { return l.tensor(l.view().reinterpret(n.output().type())); },
    .isView = true,
};

}  // namespace

Operators bits() {
  using enum Takes;
  return {
      unary("BitwiseNot", Integers, [](const Expr& x) { return ~x; }),
      binary("BitwiseAnd", Integers, [](const Expr& a, const Expr& b) { return a & b; }),
      binary("BitwiseOr", Integers, [](const Expr& a, const Expr& b) { return a | b; }),
      binary("BitwiseXor", Integers, [](const Expr& a, const Expr& b) { return a ^ b; }),
      bitShift,
      bitCast,
  };
}

}  // namespace abele::ops
