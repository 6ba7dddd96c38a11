#include "poplibs/moments.hpp"

#include "poplibs/checks.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Reduce.hpp"

namespace abele::poplibs {

using poplar::DebugContext;
using poplar::Graph;
using poplar::Tensor;
using poplar::program::Sequence;
using namespace popops::expr;

Moments moments(Graph& graph, const Tensor& x, const Axes& axes, Sequence& prog,
                const DebugContext& debugContext) {
  const poplar::Type wide = widened(x.elementType());
  const auto count = static_cast<double>(elementCount(pick(shapeOf(x), axes)));
  std::vector<std::size_t> kept = x.shape();
  for (const std::int64_t axis : axes) kept[axis] = 1;
  const auto average = [&](const Tensor& values) {
    const Tensor sum = popops::reduce(graph, values, wide, {axes.begin(), axes.end()},
                                      popops::Operation::ADD, prog, debugContext);
    return popops::map(graph, _1 / count, {sum.reshape(kept)}, prog, debugContext);
  };
  const Tensor mean = average(x);
  const Tensor squares =
      popops::map(graph, Square(Cast(_1, wide) - _2), {x, mean}, prog, debugContext);
  return {mean, average(squares)};
}

Tensor inverseDeviation(Graph& graph, const Tensor& variance, double epsilon, Sequence& prog,
                        const DebugContext& debugContext) {
  return popops::map(graph, 1 / Sqrt(_1 + epsilon), {variance}, prog, debugContext);
}

Tensor whiten(Graph& graph, const Tensor& x, const Tensor& mean, const Tensor& inverseDeviation,
              Sequence& prog, const DebugContext& debugContext) {
  const poplar::Type wide = widened(x.elementType());
  const Any whitened = (Cast(_1, wide) - Cast(_2, wide)) * Cast(_3, wide);
  return popops::map(graph, Cast(whitened, x.elementType()), {x, mean, inverseDeviation}, prog,
                     debugContext);
}

}  // namespace abele::poplibs
