#include "poplibs/moments.hpp"

#include <algorithm>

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
  const auto map = [&](const Any& formula, const std::vector<Tensor>& inputs) {
    return popops::map(graph, formula, inputs, prog, debugContext);
  };
  const auto sum = [&](const Tensor& values) {
    return popops::reduce(graph, values, wide, {axes.begin(), axes.end()}, popops::Operation::ADD,
                          prog, debugContext)
        .reshape(kept);
  };
  const Any centred = Cast(_1, wide) - _2;

  constexpr double fewestInASample = 16;
  const double samples = std::ranges::count(axes, 0) > 0 ? static_cast<double>(x.dim(0)) : 0;
  if (samples < 2 || count < fewestInASample * samples) {
    const Tensor mean = map(_1 / count, {sum(x)});
    return {mean, map(_1 / count, {sum(map(Square(centred), {x, mean}))})};
  }
  // The first sample's mean is at most sqrt(samples) deviations from the batch's, and usually far
  // nearer. So sums around it hardly cancel, and one pass makes both.
  const Tensor guess = map(_1 / (count / samples), {sum(x.slice(0, 1, 0))});
  const Tensor offsets = map(centred, {x, guess});
  const Tensor first = sum(offsets);
  const Tensor second = sum(map(Square(_1), {offsets}));
  return {map(_1 / count + _2, {first, guess}),
          map(Max(_2 / count - Square(_1 / count), 0), {first, second})};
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
