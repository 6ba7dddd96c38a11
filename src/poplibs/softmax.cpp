#include "poplibs/softmax.hpp"

#include "poplibs/checks.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Reduce.hpp"

namespace abele::poplibs {
namespace {

using poplar::DebugContext;
using poplar::Graph;
using poplar::Tensor;
using poplar::Type;
using poplar::program::Sequence;
using popops::Operation;
using namespace popops::expr;

/// Maps, and reductions that keep the axis as a dimension of 1.
struct AlongAxis {
  AlongAxis(Graph& graph, const Tensor& x, std::int64_t axis, Sequence& prog, DebugContext name)
      : graph(graph),
        prog(prog),
        axis(axis),
        name(std::move(name)),
        wide(widened(x.elementType())) {
    check(wide.isFloatingPoint(), "{}: the input must be floating point, not {}",
          nameOf(this->name), wide);
    check(0 <= axis && axis < x.rank(), "{}: a tensor of shape {} has no dimension {}",
          nameOf(this->name), shapeOf(x), axis);
  }

  Tensor map(const Any& expression, const std::vector<Tensor>& tensors) const {
    return popops::map(graph, expression, tensors, prog, name);
  }
  Tensor reduce(Operation operation, const Tensor& x, const Type& type) const {
    return popops::reduce(graph, x, type, {axis}, operation, prog, name).expand({axis});
  }

  Graph& graph;
  Sequence& prog;
  std::size_t axis;
  DebugContext name;
  Type wide;
};

}  // namespace

Tensor softmax(Graph& graph, const Tensor& x, std::int64_t axis, Sequence& prog,
               const DebugContext& debugContext, double scale) {
  const AlongAxis along(graph, x, axis, prog, {debugContext, "softmax"});
  const Tensor peak = along.reduce(Operation::MAX, x, along.wide);
  const Tensor powers = along.map(Exp(Cast(_1, along.wide) - _2), {x, peak});
  const Tensor sum = along.reduce(Operation::ADD, powers, along.wide);
  const Any share = scale == 1 ? _1 / _2 : _1 / _2 * scale;
  return along.map(Cast(share, x.elementType()), {powers, sum});
}

Tensor logSoftmax(Graph& graph, const Tensor& x, std::int64_t axis, Sequence& prog,
                  const DebugContext& debugContext) {
  const AlongAxis along(graph, x, axis, prog, {debugContext, "logSoftmax"});
  const Tensor peak = along.reduce(Operation::MAX, x, along.wide);
  const Any shifted = Cast(_1, along.wide) - _2;
  // The peaks' ones are counted apart, in the same pass: in one sum they would round small terms
  // away.
  const Tensor powers = along.map(Exp(shifted), {x, peak});
  const Tensor ones = along.map(Select(_1, Const(0), _1 == 1), {powers});
  const Tensor smaller = along.map(_1 - _2, {powers, ones});
  const Tensor peaks = along.reduce(Operation::ADD, ones, along.wide);
  const Tensor rest = along.reduce(Operation::ADD, smaller, along.wide);
  const Tensor logSum = along.map(Log1p(_1 - 1 + _2), {peaks, rest});
  return along.map(Cast(shifted - _3, x.elementType()), {x, peak, logSum});
}

Tensor softmaxGradient(Graph& graph, const Tensor& y, const Tensor& gradient, std::int64_t axis,
                       Sequence& prog, const DebugContext& debugContext) {
  const AlongAxis along(graph, y, axis, prog, {debugContext, "softmaxGradient"});
  const Any output = Cast(_1, along.wide);
  const Any incoming = Cast(_2, along.wide);
  // The sum can cancel. Products of 16-bit floats are exact, and summing in double keeps them so.
  const Type sumType = y.elementType() == along.wide ? along.wide : poplar::DOUBLE;
  const Tensor sum =
      along.reduce(Operation::ADD, along.map(output * incoming, {y, gradient}), sumType);
  const Tensor mean = along.map(Cast(_1, along.wide), {sum});
  return along.map(Cast(output * (incoming - _3), y.elementType()), {y, gradient, mean});
}

}  // namespace abele::poplibs
