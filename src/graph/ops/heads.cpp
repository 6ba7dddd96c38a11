#include "graph/ops/heads.hpp"

#include <cmath>
#include <limits>

namespace abele::ops {
namespace {

constexpr double masked = -std::numeric_limits<double>::infinity();

void requireSplit(Value x) {
  require(x.rank() == 4, "shape {} must be [batch, heads, sequence, width]", x.shape());
}

}  // namespace

Value splitHeads(Value x, std::int64_t heads) {
  const Shape& shape = x.shape();
  require(x.rank() == 3 && heads > 0 && shape[2] % heads == 0,
          "shape {} must be [batch, sequence, width], with a width that {} heads can share", shape,
          heads);
  return transpose(reshape(x, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

Value mergeHeads(Value x) {
  requireSplit(x);
  const Shape& shape = x.shape();
  return reshape(transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Value repeatHeads(Value x, std::int64_t heads) {
  requireSplit(x);
  const auto [batch, own, length, width] =
      std::tuple(x.shape()[0], x.shape()[1], x.shape()[2], x.shape()[3]);
  if (own == heads) return x;
  require(own > 0 && heads % own == 0, "{} heads cannot be shared among {}", own, heads);
  const Value copies =
      expand(reshape(x, {batch, own, 1, length, width}), {batch, own, heads / own, length, width});
  return reshape(copies, {batch, heads, length, width});
}

Value attentionScores(Value q, Value k, double scale) {
  requireSplit(q);
  const double root = std::sqrt(std::abs(scale));
  const Value keys = repeatHeads(k * root, q.shape()[1]);
  return matMul(q * std::copysign(root, scale), transpose(keys, {0, 1, 3, 2}));
}

Value biasFromMask(Value allowed, DataType type) {
  return where(allowed, scalar(allowed.graph(), type, 0), masked);
}

Value maskedSoftmax(Value scores, Value bias) {
  if (!bias) return softmax(scores);
  require(bias.rank() > 0 && broadcastShape(bias.shape(), scores.shape()) == scores.shape(),
          "a mask of shape {} does not broadcast to the scores' {}", bias.shape(), scores.shape());
  const Value isEmpty = equal(maxOver(bias, {-1}), masked);
  return where(isEmpty, 0, softmax(scores + cast(where(isEmpty, 0, bias), scores.type())));
}

Value rotate(Value x, Value cos, Value sin, bool interleaved) {
  requireSplit(x);
  const std::int64_t pairs = cos.shape().back();
  const std::int64_t width = x.shape()[3];
  require(2 * pairs <= width, "cannot rotate {} pairs in heads of width {}", pairs, width);
  const Value turning = slice(x, 3, 0, 2 * pairs);
  // The two members of each pair lie along this axis.
  const std::int64_t axis = interleaved ? 4 : 3;
  const Shape rows = pick(x.shape(), {0, 1, 2});
  const Value paired =
      reshape(turning, concatenated(rows, interleaved ? Shape{pairs, 2} : Shape{2, pairs}));
  const Values members = splitEvenly(paired, axis, 2);
  const auto spread = [&](Value angles) { return unsqueeze(angles, axis - 5); };
  const Value c = spread(cos);
  const Value s = spread(sin);
  const Value turned =
      reshape(concat({c * members[0] - s * members[1], s * members[0] + c * members[1]}, axis),
              turning.shape());
  return 2 * pairs == width ? turned : concat({turned, slice(x, 3, 2 * pairs, width)}, 3);
}

}  // namespace abele::ops
