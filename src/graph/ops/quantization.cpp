// A quantised weight is a constant, and a layer that uses it passes gradients to its other input.
// Integers that are computed remember their real values, to which gradients can then go.

#include "graph/ir/extent.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/window.hpp"

namespace abele::ops {
namespace {

using enum DataType;

/// A scale or a zero point for the whole tensor, for each index of an axis, or for blocks along it.
Value spreadOver(const Node& n, Value x, Value parameter) {
  const std::int64_t block = n.integer("block_size", 0);
  if (parameter.size() == 1) return reshape(parameter, {});
  const std::int64_t axis = n.axis(1);
  require(block == 0 || !extentOf(x), "blocks need a shape that is known before the model runs");
  const std::int64_t size = x.shape()[axis];
  Shape expected = block > 0 ? x.shape() : Shape{size};
  if (block > 0) expected[axis] = ceilDiv(size, block);
  require(parameter.shape() == expected, "'{}' must have one element or the shape {}, but has {}",
          parameter->id, expected, parameter.shape());
  if (block > 0) return take(parameter, iota(n.graph(), size, axis, x.rank()) / block, axis);
  return listAlong(parameter, 0, x.rank() - axis);
}

DataType statedType(const Node& n, std::string_view attribute, DataType otherwise) {
  return n.integer(attribute, 0) == 0 ? otherwise : n.dataType(attribute);
}

/// Gives its first input, which are integers. The second is what they were rounded from.
const Operator quantizedOperator{
    .name = "Quantized",
    .domain = ownDomain,
    .inputs = {2},
    .infer = likeInput,
    .gradient = noGradient,
    .lower = passOn,
    .keptAxes = pointByPoint,
};

/// The cast saturates.
Value quantize(Value steps, Value zero, DataType type) {
  require(isInteger(type), "the quantised type must be an integer, but is {}", type);
  const auto shifted = [&](Value x) { return zero ? x + cast(zero, x.type()) : x; };
  return quantizedFrom(cast(shifted(widen(round(steps))), type), shifted(widen(steps)));
}

Value quantizeLinear(const Node& n) {
  const Value x = n.input(0);
  const Value zero = n.input(2);
  const DataType precision =
      statedType(n, "precision", isFloat(n.input(1).type()) ? n.input(1).type() : FLOAT);
  return quantize(cast(x, precision) / cast(spreadOver(n, x, n.input(1)), precision),
                  zero ? spreadOver(n, x, zero) : zero,
                  statedType(n, "output_dtype", zero ? zero.type() : UINT8));
}

Value centred(Value x, Value zero, DataType type) {
  return zero ? cast(x, type) - cast(zero, type) : cast(x, type);
}

Value dequantizeLinear(const Node& n) {
  const Value x = n.input(0);
  const DataType type = statedType(n, "output_dtype", n.input(1).type());
  const Value steps =
      centred(x, n.input(2) ? spreadOver(n, x, n.input(2)) : Value(), computeType(type));
  return cast(steps * cast(spreadOver(n, x, n.input(1)), steps.type()), type);
}

Values dynamicQuantizeLinear(const Node& n) {
  const Value x = detach(n.input());
  const auto extreme = [&](Value (*reduce)(Value, const Axes&)) {
    return reshape(reduce(x, axisRange(0, x.rank())), {});
  };
  const Value lowest = minimum(extreme(minOver), scalarLike(x, 0));
  const Value range = maximum(extreme(maxOver), scalarLike(x, 0)) - lowest;
  const Value scale = where(equal(range, 0), 1, range / 255);
  const Value zero = quantize(-lowest / scale, {}, UINT8);
  return {quantize(n.input() / scale, zero, UINT8), scale, zero};
}

/// One value, or one for each index of the axis that has `after` axes behind it.
Value before(std::int64_t after, Value parameter) {
  if (!parameter || parameter.rank() != 1) return parameter;
  return parameter.size() == 1 ? reshape(parameter, {}) : listAlong(parameter, 0, after + 1);
}

// Integer products are taken in double, which holds every INT32 sum exactly.
Value integerMatMul(Value a, Value aZero, Value b, Value bZero) {
  return matMul(centred(a, before(1, aZero), DOUBLE), centred(b, bZero, DOUBLE));
}

Value asInt32(Value sums) { return quantizedFrom(cast(sums, INT32), sums); }

Value integerConv(const Node& n, Value x, Value xZero, Value weights, Value weightZero,
                  Value bias) {
  return abele::conv(
      {centred(x, xZero, DOUBLE),
       centred(weights, before(std::ssize(fieldOf(weights.shape())) + 1, weightZero), DOUBLE),
       bias ? cast(bias, DOUBLE) : bias},
      n.attributes());
}

/// Inputs 6 and 7 are the output's scale and zero point.
Value requantize(const Node& n, Value sums, Value firstScale, Value secondScale) {
  const Value scale =
      cast(firstScale, DOUBLE) * cast(secondScale, DOUBLE) / cast(n.input(6), DOUBLE);
  return quantize(sums * scale, n.input(7), n.input(7).type());
}

}  // namespace

Operators quantization() {
  // A scale that is an initializer belongs to its frozen weight, and is a constant too.
  const Operator toCodes = formula("QuantizeLinear", {2, 3}, quantizeLinear).withStatic({{1}});
  const Operator fromCodes =
      formula("DequantizeLinear", {2, 3}, dequantizeLinear).withStatic({{1}});
  return takingLiveRows({
      quantizedOperator,
      toCodes,
      toCodes.in(microsoftDomain),
      fromCodes,
      fromCodes.in(microsoftDomain),
      formula("DynamicQuantizeLinear", {}, dynamicQuantizeLinear),
      formula("MatMulInteger", {2, 4},
              [](const Node& n) {
                return asInt32(integerMatMul(n.input(0), n.input(2), n.input(1), n.input(3)));
              }),
      formula("ConvInteger", {2, 4},
              [](const Node& n) {
                return asInt32(integerConv(n, n.input(0), n.input(2), n.input(1), n.input(3), {}));
              }),
      formula("QLinearMatMul", {8},
              [](const Node& n) {
                const Value sums = integerMatMul(n.input(0), n.input(2), n.input(3), n.input(5));
                return requantize(n, sums, before(1, n.input(1)), n.input(4));
              }),
      formula("QLinearConv", {8, 9},
              [](const Node& n) {
                const Value sums =
                    integerConv(n, n.input(0), n.input(2), n.input(3), n.input(5), n.input(8));
                return requantize(n, sums, n.input(1), before(sums.rank() - 2, n.input(4)));
              }),
  });
}

}  // namespace abele::ops
