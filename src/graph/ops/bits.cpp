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
          n.oneOf("direction", {"LEFT", "RIGHT"});
          return broadcastInputs(n, Takes::Integers);
        },
    .lower =
        [](const Node& n, Lowering& l) {
          if (n.text("direction") == "LEFT") return mapInputs(l, expr::Shl(_1, _2));
          if (isSigned(n.input().type())) return mapInputs(l, expr::ShrSE(_1, _2));
          return mapInputs(l, expr::Shr(_1, _2));
        },
    .keptAxes = pointByPoint,
};

const Operator reinterpretation{
    .name = "BitCast",
    .infer =
        [](const Node& n) {
          const DataType type = n.dataType("to");
          // Kernels rely on a BOOL's byte being 0 or 1.
          require(sizeOf(type) == sizeOf(n.input().type()) && type != DataType::BOOL,
                  "the bits of {} cannot be read as {}", n.input().type(), type);
          return TensorInfo(type, n.input().shape());
        },
    .gradient = noGradient,
    .lower = [](const Node& n,
                Lowering& l) { return l.tensor(l.view().reinterpret(n.output().type())); },
    .isView = true,
    .keptAxes = pointByPoint,
};

}  // namespace

Operators bits() {
  using enum Takes;
  return takingLiveRows({
      unary("BitwiseNot", Integers, ~_1),
      binary("BitwiseAnd", Integers, _1 & _2),
      binary("BitwiseOr", Integers, _1 | _2),
      binary("BitwiseXor", Integers, _1 ^ _2),
      bitShift,
      reinterpretation,
  });
}

}  // namespace abele::ops
