#include "graph/ir/counted_ops.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ir/unrolling.hpp"
#include "graph/ops/families.hpp"
#include "poplibs/dense.hpp"

namespace abele::ops {
namespace {

Axes swappingLastTwo(std::int64_t rank) { return movingAxis(rank, rank - 1, rank - 2); }

Value transposed(Value x) { return transpose(x, swappingLastTwo(x.rank())); }

Shape batchOf(Value x) { return x.sizes(0, x.rank() - 2); }

Shape matrixOf(Value x) { return pick(x.shape(), {x.rank() - 2, x.rank() - 1}); }

/// a times b, as the gradient of `operand`. If that is a transposed weight, the product is made
/// transposed too, so that the weight and its gradient lie alike in memory.
Value productLike(Value operand, Value a, Value b) {
  const Op* producer = operand.producer("Transpose");
  const Axes swap = swappingLastTwo(operand.rank());
  const bool flipped = producer != nullptr && Node(*producer).ints("perm", Axes{1, 0}) == swap;
  return flipped ? transposed(batchedProduct(transposed(b), transposed(a))) : batchedProduct(a, b);
}

Values multiplyWithExtents(const Node& n) {
  const std::int64_t rank = n.input().rank();
  if (!isLiveAlong(n.input(0), {rank - 1}) && !isLiveAlong(n.input(1), {rank - 2}))
    return onKeptAxes(n);
  return counted(n, {.inputs = {rank - 1, rank - 2}, .steps = rank});
}

/// [batch..., M, K] times [batch..., K, N], with no broadcasting.
const Operator batchedMatMul{
    .name = "BatchedMatMul",
    .domain = ownDomain,
    .inputs = {2},
    .infer =
        [](const Node& n) {
          const Value a = n.input(0);
          const Value b = n.input(1);
          requireFloat(a);
          requireSameType(a, b);
          require(a.rank() >= 2 && b.rank() >= 2 && batchOf(a) == batchOf(b) &&
                      matrixOf(a)[1] == matrixOf(b)[0],
                  "cannot multiply {} by {}", a.shape(), b.shape());
          return TensorInfo(a.type(), concatenated(batchOf(a), {matrixOf(a)[0], matrixOf(b)[1]}));
        },
    .gradient =
        [](const Node& n, const Gradients& dy) {
          const Value a = n.input(0);
          const Value b = n.input(1);
          return Values{dy.isWanted(0) ? productLike(a, dy, transposed(b)) : Value(),
                        dy.isWanted(1) ? productLike(b, transposed(a), dy) : Value()};
        },
    .lower =
        [](const Node&, Lowering& l) {
          return poplibs::batchedMatMul(l.graph, l.inputs[0], l.inputs[1], l.program, l.name);
        },
    .isProduct = true,
    .keptAxes =
        [](const Node& n, std::size_t input) {
          return allAxesBut(n, {n.input().rank() - (input == 0 ? 1 : 2)});
        },
    .takesLiveRows = true,
    .withExtents = multiplyWithExtents,
};

/// Broadcasts the matrices to a batch, whose live axis may be the other operand's.
Value inBatch(Value x, const Shape& batch, Value other) {
  const Value all = expand(x, concatenated(batch, matrixOf(x)));
  const std::optional<Extent> extent = extentOf(other);
  if (!extent || extent->axis >= other.rank() - 2) return all;
  const std::int64_t own = extent->axis + x.rank() - other.rank();
  return own < 0 || x.shape()[own] == 1 ? withRowsOf(other, all) : all;
}

/// As numpy.matmul. Integers go through double, which is exact while sums stay below 2^53.
Value multiply(Value a, Value b) {
  requireSameType(a, b);
  if (isInteger(a.type())) {
    return cast(multiply(cast(a, DataType::DOUBLE), cast(b, DataType::DOUBLE)), a.type());
  }
  if (a.rank() > 0 && b.rank() > 0 && (extentOf(a) || extentOf(b))) {
    Values both{a, b};
    matchSizes(both, {a.rank() - 1, std::max<std::int64_t>(b.rank() - 2, 0)});
    for (std::int64_t back = 3; back <= std::min(a.rank(), b.rank()); ++back)
      matchSizes(both, {a.rank() - back, b.rank() - back});
    a = both[0];
    b = both[1];
  }
  require(a.rank() > 0 && b.rank() > 0 &&
              a.shape().back() == b.shape()[std::max<std::int64_t>(b.rank() - 2, 0)],
          "cannot multiply {} by {}", a.shape(), b.shape());
  const std::int64_t depth = a.shape().back();
  if (const auto extent = extentOf(a);
      b.rank() <= 2 && extent && 0 < extent->axis && extent->axis < a.rank() - 1) {
    // Live rows make one matrix only if their axis comes first.
    const Value y = multiply(transpose(a, movingAxis(a.rank(), extent->axis, 0)), b);
    return transpose(y, movingAxis(y.rank(), 0, extent->axis));
  }
  if (b.rank() <= 2) {
    // One matrix serves all the rows of a, so they are one tall product.
    const Shape rows = a.sizes(0, a.rank() - 1);
    const Shape columns = b.sizes(1, b.rank());
    const Value flat = batchedProduct(reshape(a, {elementCount(rows), depth}),
                                      reshape(b, {depth, elementCount(columns)}));
    return reshape(flat, concatenated(rows, columns));
  }
  if (a.rank() == 1) {
    return reshape(multiply(reshape(a, {1, depth}), b),
                   concatenated(batchOf(b), {b.shape().back()}));
  }
  const Shape batch = requireBroadcast(batchOf(a), batchOf(b));
  return batchedProduct(inBatch(a, batch, b), inBatch(b, batch, a));
}

Value gemm(const Node& n) {
  const Value a = n.input(0);
  const Value b = n.input(1);
  const Value c = n.input(2);
  require(b.rank() == 2, "B must be a matrix, but has the shape {}", b.shape());
  const Value left = n.flag("transA") && a.rank() > 1 ? transposed(a) : a;
  const Value y = multiply(left, n.flag("transB") ? transposed(b) : b) * n.real("alpha", 1);
  if (!c || n.real("beta", 1) == 0) return y;
  require(broadcastShape(c.shape(), y.shape()) == y.shape(),
          "C has the shape {}, which does not broadcast to {}", c.shape(), y.shape());
  return y + c * n.real("beta", 1);
}

/// Swaps the row or column of the largest size to the front, which may change the sign.
void bringLargestFirst(Value& matrices, std::int64_t axis, Value sizes, Value& sign) {
  const Value best = argMax(sizes, axis);
  const Value line = iota(matrices.graph(), matrices.shape()[axis], axis, 3);
  matrices = take(matrices, where(equal(line, 0), best, where(equal(line, best), 0, line)), axis);
  sign = where(equal(best, 0), sign, -sign);
}

/// By Gaussian elimination, unrolled. With complete pivoting, a pivot is 0 only if all that is left
/// is 0. So the gradient of these steps is the matrix of cofactors at any rank.
Value determinant(const Node& n) {
  const Value x = n.input();
  requireFloat(x);
  require(x.rank() >= 2 && matrixOf(x)[0] == matrixOf(x)[1], "the matrices of {} must be square",
          x.shape());
  Value rest = reshape(widen(x), concatenated({elementCount(batchOf(x))}, matrixOf(x)));
  Value result = filled(n.graph(), {rest.type(), {rest.shape()[0], 1, 1}}, 1);
  requireRoomForSteps(x.shape().back());
  for (std::int64_t size = x.shape().back(); size > 0; --size) {
    bringLargestFirst(rest, 1, maxOver(abs(rest), {2}), result);
    bringLargestFirst(rest, 2, abs(slice(rest, 1, 0, 1)), result);
    const Value top = slice(rest, 1, 0, 1);
    const Value below = slice(rest, 1, 1, size);
    const Value pivot = slice(top, 2, 0, 1);
    result = result * pivot;
    const Value factors = slice(below, 2, 0, 1) / where(equal(pivot, 0), 1, pivot);
    rest = slice(below, 2, 1, size) - factors * slice(top, 2, 1, size);
  }
  return cast(reshape(result, batchOf(x)), x.type());
}

}  // namespace

Operators matrixProducts() {
  return {
      batchedMatMul,
      formula("MatMul", {2}, [](const Node& n) { return multiply(n.input(0), n.input(1)); })
          .with(&Operator::takesLiveRows),
      formula("Gemm", {2, 3}, gemm).with(&Operator::takesLiveRows),
      formula("Det", {}, determinant),
  };
}

}  // namespace abele::ops
