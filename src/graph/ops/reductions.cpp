#include "graph/ir/counted_ops.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ops/families.hpp"
#include "popops/Reduce.hpp"

namespace abele::ops {
namespace {

Axes reducedAxes(const Node& n) {
  Axes axes = normaliseAxes(n.ints("axes", Axes()), n.input().rank());
  if (axes.empty() && !n.flag("noop_with_empty_axes")) axes = axisRange(0, n.input().rank());
  return axes;
}

Shape reducedShape(Shape shape, const Axes& axes, bool keepAxes) {
  if (!keepAxes) return pick(shape, otherAxes(axes, std::ssize(shape)));
  for (const std::int64_t axis : axes) shape[axis] = 1;
  return shape;
}

Shape resultShape(const Node& n, const Axes& axes) {
  return reducedShape(n.input().shape(), axes, n.flag("keepdims", true));
}

Axes unreducedAxes(const Node& n, std::size_t /*input*/) {
  Axes axes = allAxesBut(n, reducedAxes(n));
  if (n.flag("keepdims", true)) return axes;
  std::int64_t next = 0;
  for (std::int64_t& axis : axes) axis = axis == noAxis ? noAxis : next++;
  return axes;
}

Values reduceWithExtents(const Node& n) {
  const std::optional<Extent> extent = extentOf(n.input());
  if (!extent || !isLiveAlong(n.input(), reducedAxes(n))) return onKeptAxes(n);
  return counted(n, {.inputs = {extent->axis}, .steps = extent->axis});
}

/// The gradient is given y and dy with the reduced axes kept.
Operator primitive(std::string_view name, popops::Operation operation,
                   Value (*gradient)(Value x, const Axes& axes, Value y, Value dy)) {
  return {
      .name = name,
      .inputs = {1, 2},
      .staticInputs = {{1, "axes"}},
      .infer = [](const Node& n) { return inShape(n, resultShape(n, reducedAxes(n))); },
      .gradient =
          [=](const Node& n, Value dy) {
            const Axes axes = reducedAxes(n);
            const Shape kept = reducedShape(n.input().shape(), axes, true);
            return gradient(n.input(), axes, reshape(n.output(), kept), reshape(dy, kept));
          },
      .lower =
          [=](const Node& n, Lowering& l) {
            const Axes axes = reducedAxes(n);
            const poplar::Tensor result = popops::reduce(
                l.graph, l.inputs[0], {axes.begin(), axes.end()}, operation, l.program, l.name);
            return l.tensor(viewOf(result).reshape(n.output().shape()));
          },
      .keptAxes = unreducedAxes,
      .withExtents = reduceWithExtents,
  };
}

/// The formula keeps the reduced axes, and works in float for a 16-bit type.
Operator composed(std::string_view name, Value (*formula)(Value x, const Axes& axes)) {
  return {
      .name = name,
      .inputs = {1, 2},
      .staticInputs = {{1, "axes"}},
      .expand =
          [=](const Node& n) {
            const Axes axes = reducedAxes(n);
            return reshape(cast(formula(widen(n.input()), axes), n.input().type()),
                           resultShape(n, axes));
          },
  };
}

/// That of no values is 0, as in ONNX Runtime, and as PyTorch has it for an empty bag of
/// embeddings.
Value average(Value x, const Axes& axes) {
  const Value total = sum(x, axes);
  if (!isLiveAlong(x, axes))
    return total / std::max<double>(elementCount(pick(x.shape(), axes)), 1);
  const Value count = cast(elementsAlong(x, axes), x.type());
  return total / maximum(count, scalarLike(count, 1));
}

/// Equal extremes share the gradient.
Value toTheExtremes(Value x, const Axes& axes, Value y, Value dy) {
  const Value isExtreme = cast(equal(x, y), x.type());
  return isExtreme * (dy / sum(isExtreme, axes));
}

/// Each factor gets the product of the others, which dividing cannot give at a zero.
Value productGradient(Value x, const Axes& axes, Value /*y*/, Value dy) {
  const Value isZero = equal(x, 0);
  const Value nonZero = where(isZero, 1, x);
  const Value own = cast(isZero, x.type());
  const Value noOtherZero = equal(sum(own, axes), own);
  return where(noOtherZero, dy * productOver(nonZero, axes) / nonZero, 0);
}

/// The root has no derivative at 0. There the gradient is 0, as in PyTorch.
Value euclideanNorm(Value x, const Axes& axes) {
  if (!isFloat(x.type())) x = cast(x, DataType::DOUBLE);
  const Value squares = sum(x * x, axes);
  return where(equal(squares, 0), 0, sqrt(where(equal(squares, 0), 1, squares)));
}

Value shiftedLogSumExp(Value x, const Axes& axes) {
  const Value largest = detach(maxOver(x, axes));
  const Value shift = where(isInf(largest), 0, largest);
  return log(sum(exp(x - shift), axes)) + shift;
}

Value positionOfExtreme(const Node& n, Value (*extreme)(Value, const Axes&)) {
  const Value x = n.input();
  const std::int64_t axis = n.axis(0);
  const std::int64_t size = x.shape()[axis];
  require(size > 0, "axis {} of {} is empty", axis, x.shape());
  Value isExtreme = equal(x, extreme(x, {axis}));
  // A NaN is the extreme, and equals nothing.
  if (isFloat(x.type())) isExtreme = logicalOr(isExtreme, isNaN(x));
  Value positions = positionsAlong(x, axis);
  if (isLiveAlong(x, {axis}))
    positions = checked(positions, less(0, sizeAlong(x, axis)), "the axis is empty in this run");
  const Value chosen = n.flag("select_last_index")
                           ? maxOver(where(isExtreme, positions, 0), {axis})
                           : minOver(where(isExtreme, positions, size), {axis});
  return reshape(chosen, resultShape(n, {axis}));
}

}  // namespace

Operators reductions() {
  using popops::Operation;
  return takingLiveRows({
      primitive("ReduceSum", Operation::ADD,
                [](Value x, const Axes&, Value, Value dy) { return expand(dy, x.shape()); }),
      primitive("ReduceProd", Operation::MUL, productGradient),
      primitive("ReduceMax", Operation::MAX, toTheExtremes),
      primitive("ReduceMin", Operation::MIN, toTheExtremes),
      composed("ReduceMean", average),
      composed("ReduceSumSquare", [](Value x, const Axes& axes) { return sum(x * x, axes); }),
      composed("ReduceL1", [](Value x, const Axes& axes) { return sum(abs(x), axes); }),
      composed("ReduceL2", euclideanNorm),
      composed("ReduceLogSum", [](Value x, const Axes& axes) { return log(sum(x, axes)); }),
      composed("ReduceLogSumExp", shiftedLogSumExp),
      formula("ArgMax", {}, [](const Node& n) { return positionOfExtreme(n, maxOver); })
          .with(&Operator::stopsGradients),
      formula("ArgMin", {}, [](const Node& n) { return positionOfExtreme(n, minOver); })
          .with(&Operator::stopsGradients),
  });
}

}  // namespace abele::ops
