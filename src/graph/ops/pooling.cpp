#include <algorithm>

#include "graph/ir/extent.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ir/unrolling.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/window.hpp"
#include "popnn/Pooling.hpp"

namespace abele::ops {
namespace {

extern const Operator poolGradient;

using popnn::PoolingType;

template <class T>
std::vector<T> converted(const Shape& values) {
  return {values.begin(), values.end()};
}

PoolingType typeOf(const Node& n) { return static_cast<PoolingType>(n.integer("type")); }

program::Window statedWindow(const Node& n, const Shape& input) {
  return windowOf(n, fieldOf(input), n.ints("kernel_shape"));
}

popnn::pooling::PoolParams paramsOf(const Node& n, const Shape& input) {
  const program::Window window = statedWindow(n, input);
  popnn::pooling::PoolParams params(
      typeOf(n), converted<std::size_t>(fieldOf(input)), converted<std::size_t>(window.kernel),
      converted<unsigned>(window.stride), converted<int>(window.padLower),
      converted<int>(window.padUpper), input[1], input[0], poplarType(n.input().type()));
  params.dilation = converted<unsigned>(window.dilation);
  return params;
}

const Operator poolOperator{
    .name = "Pool",
    .domain = ownDomain,
    .infer =
        [](const Node& n) {
          const Shape& shape = n.input().shape();
          const program::Window window = statedWindow(n, shape);
          requireFloat(n.input());
          return inShape(n,
                         concatenated({shape[0], shape[1]}, outputField(window, fieldOf(shape))));
        },
    .gradient =
        [](const Node& n, Value dy) {
          Attributes attributes = n.attributes();
          attributes["shape"] = n.input().shape();
          const bool isMax = typeOf(n) == PoolingType::MAX;
          return call(poolGradient, isMax ? Values{dy, n.input(), n.output()} : dy, attributes);
        },
    .lower =
        [](const Node& n, Lowering& l) {
          return popnn::pooling::pool(l.graph, paramsOf(n, n.input().shape()), l.inputs[0],
                                      l.program, l.name);
        },
    .keptAxes = [](const Node& n,
                   std::size_t) { return allAxesBut(n, axisRange(2, n.input().rank())); },
};

const Operator poolGradient{
    .name = "PoolGradient",
    .domain = ownDomain,
    .inputs = {1, 3},
    .infer = [](const Node& n) { return inShape(n, n.ints("shape")); },
    .lower =
        [](const Node& n, Lowering& l) {
          const popnn::pooling::PoolParams params = paramsOf(n, n.output().shape());
          if (typeOf(n) != PoolingType::MAX) {
            return popnn::pooling::poolInputGradient(l.graph, params, 1, l.inputs[0], l.program,
                                                     l.name);
          }
          // Giving it to every tie would multiply the gradient over an image's flat background.
          return popnn::pooling::poolInputGradient(l.graph, params, l.inputs[1], l.inputs[2],
                                                   l.inputs[0], false, l.program, l.name,
                                                   {{"maxGradientToFirstTie", "true"}});
        },
};

Value pool(PoolingType type, Value x, const program::Window& window) {
  Attributes attributes = attributesOf(window);
  attributes["type"] = static_cast<std::int64_t>(type);
  return call(poolOperator, x, attributes);
}

/// With "ceil_mode", further padding lets a last window hang over the end, unless it would start
/// there.
program::Window fullWindow(const Node& n) {
  program::Window window = statedWindow(n, n.input().shape());
  const Shape field = fieldOf(n.input().shape());
  for (std::size_t axis = 0; axis < field.size() && n.flag("ceil_mode"); ++axis) {
    const std::int64_t end = window.padLower[axis] + field[axis];
    const std::int64_t slack = end + window.padUpper[axis] - reachOf(window, axis);
    const std::int64_t lastStart = roundUp(std::max<std::int64_t>(slack, 0), window.stride[axis]);
    if (lastStart < end) window.padUpper[axis] += lastStart - slack;
  }
  return window;
}

/// The row-major position in x of each window's first maximum.
Value positionsOfMaxima(Value x, Value maxima, const program::Window& window) {
  const Axes field = axisRange(2, x.rank());
  const auto padded = [&](Value inner, double fill) {
    return pad(
        inner,
        concatenated(concatenated({0, 0}, window.padLower), concatenated({0, 0}, window.padUpper)),
        scalarLike(inner, fill));
  };
  const Value values = padded(x, 0);
  const Value positions = padded(reshape(iota(x.graph(), x.size()), x.shape()), x.size());
  requireRoomForSteps(elementCount(window.kernel));
  const Shape strides = rowMajorStrides(window.kernel);
  Value first = scalarLike(positions, x.size());
  for (std::int64_t tap = 0; tap < elementCount(window.kernel); ++tap) {
    Shape starts;
    Shape ends;
    for (std::size_t i = 0; i < field.size(); ++i) {
      starts.push_back(tap / strides[i] % window.kernel[i] * window.dilation[i]);
      ends.push_back(starts[i] + (maxima.shape()[field[i]] - 1) * window.stride[i] + 1);
    }
    const Attributes under{
        {"axes", field}, {"starts", starts}, {"ends", ends}, {"steps", window.stride}};
    const Value value = stridedSlice(values, under);
    // A NaN is the maximum, and equals nothing.
    const Value isMaximum = logicalOr(equal(value, maxima), isNaN(value));
    first = where(isMaximum, minimum(first, stridedSlice(positions, under)), first);
  }
  return first;
}

/// Row-major positions in `shape`, as they are when the axes of its field are reversed.
Value columnMajor(Value positions, const Shape& shape) {
  Axes order = axisRange(0, std::ssize(shape));
  std::reverse(order.begin() + 2, order.end());
  const std::int64_t size = elementCount(shape);
  const Value table = transpose(reshape(iota(positions.graph(), size), pick(shape, order)), order);
  return gather(reshape(table, {size}), positions);
}

Values maxPool(const Node& n) {
  const Value x = n.input();
  // Floats hold the 8-bit integers, which ONNX also allows, exactly.
  const DataType type = sizeOf(x.type()) == 1 ? DataType::FLOAT : x.type();
  const Value maxima = pool(PoolingType::MAX, cast(x, type), fullWindow(n));
  const Value y =
      isFloat(x.type()) ? cast(maxima, x.type()) : quantizedFrom(cast(maxima, x.type()), maxima);
  if (n.outputCount() < 2) return y;
  require(!isLiveAlong(x, {1}),
          "its indices need a number of channels that is known before the model runs");
  const Value positions = positionsOfMaxima(x, y, fullWindow(n));
  return {y, n.flag("storage_order") ? columnMajor(positions, x.shape()) : positions};
}

Value averagePool(const Node& n) {
  const Value x = n.input();
  const program::Window window = fullWindow(n);
  if (!n.flag("count_include_pad")) return pool(PoolingType::AVG, x, window);

  // The stated padding counts, and what "ceil_mode" adds does not.
  const program::Window stated = statedWindow(n, n.input().shape());
  program::Window overhang = window;
  Shape padded{1, 1};
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    padded.push_back(x.shape()[axis + 2] + stated.padLower[axis] + stated.padUpper[axis]);
    overhang.padLower[axis] = 0;
    overhang.padUpper[axis] -= stated.padUpper[axis];
  }
  const Value sums = pool(PoolingType::SUM, widen(x), window);
  const Value counts =
      pool(PoolingType::SUM, filled(n.graph(), {sums.type(), padded}, 1), overhang);
  return cast(sums / counts, x.type());
}

Value overTheField(const Node& n, Value (*reduce)(Value, const Axes&)) {
  const std::int64_t rank = 2 + std::ssize(fieldOf(n.input().shape()));
  return reduce(n.input(), axisRange(2, rank));
}

/// The p-norm of the elements that `total` adds up.
Value norm(const Node& n, const std::function<Value(Value)>& total) {
  const Value x = widen(n.input());
  const double p = n.integer("p", 2);
  require(p > 0, "'p' must be positive, but is {}", p);
  const Value sums = total(pow(abs(x), scalarLike(x, p)));
  // The root has no derivative at 0.
  const Value root = pow(where(equal(sums, 0), 1, sums), scalarLike(x, 1 / p));
  return cast(where(equal(sums, 0), 0, root), n.input().type());
}

}  // namespace

Operators pooling() {
  Operators operators = takingLiveRows({
      formula("MaxPool", {}, maxPool),
      formula("AveragePool", {}, averagePool),
      formula("GlobalMaxPool", {}, [](const Node& n) { return overTheField(n, maxOver); }),
      formula("GlobalAveragePool", {}, [](const Node& n) { return overTheField(n, mean); }),
      formula("LpPool", {},
              [](const Node& n) {
                return norm(n, [&](Value x) { return pool(PoolingType::SUM, x, fullWindow(n)); });
              }),
      formula("GlobalLpPool", {},
              [](const Node& n) {
                return norm(n, [](Value x) { return sum(x, axisRange(2, x.rank())); });
              }),
  });
  operators.insert(operators.end(), {poolOperator, poolGradient});
  return operators;
}

}  // namespace abele::ops
