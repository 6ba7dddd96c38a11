// The operators of automatic loss scaling.

#include <algorithm>
#include <limits>

#include "graph/ir/counted_ops.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"
#include "popart/op/autolossscaleproxy.hpp"
#include "popart/op/histogram.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Reduce.hpp"

std::vector<float> popart::HistogramOp::getLevels() const {
  const std::vector<double> levels = abele::Node(*this).reals("levels");
  return {levels.begin(), levels.end()};
}

bool popart::HistogramOp::getAbsoluteOfInput() const {
  return abele::Node(*this).flag("absoluteOfInput");
}

namespace abele::ops {
namespace {

TensorInfo binsOf(const Node& n) {
  const std::vector<double> levels = n.reals("levels");
  requireFloat(n.input());
  require(std::ranges::is_sorted(levels), "the levels must ascend, but are {}", levels);
  require(n.input().size() <= std::numeric_limits<std::uint32_t>::max(),
          "{} elements are too many to count in UINT32", n.input().size());
  return {DataType::UINT32, {std::ssize(levels) + 1}};
}

/// A bin holds what is below its upper level, less what is below its lower one.
poplar::Tensor countBins(const Node& n, Lowering& l) {
  Expr x = expr::Cast(_1, poplarType(computeType(n.input().type())));
  if (n.flag("absoluteOfInput")) x = expr::Abs(x);
  const auto count = [&](std::int64_t value) {
    return addConstant(l.graph, Array::of<std::int64_t>({1}, {value}).as(DataType::UINT32), l.name);
  };
  const Axes axes = axisRange(0, n.input().rank());

  std::vector below{count(0)};
  for (const double level : n.reals("levels")) {
    const poplar::Tensor marks = mapInputs(l, expr::Cast(expr::Lt(x, level), poplar::UNSIGNED_INT));
    below.push_back(popops::reduce(l.graph, marks, {axes.begin(), axes.end()},
                                   popops::Operation::ADD, l.program, l.name)
                        .reshape({1}));
  }
  below.push_back(count(n.input().size()));
  const poplar::Tensor sums = poplar::concat(below);
  return popops::sub(l.graph, sums.slice(1, below.size()), sums.slice(0, below.size() - 1),
                     l.program, l.name);
}

/// The dead rows are counted as zeros, and then taken off.
Values countLiveBins(const Node& n) {
  const Value x = n.input();
  const Value dead = static_cast<double>(x.size()) - elementsAlong(x, axisRange(0, x.rank()));
  const Value ofOneZero = reapplied(n, scalarLike(x, 0))[0];
  return reapplied(n, withDeadRows(x, 0))[0] - ofOneZero * cast(dead, DataType::UINT32);
}

Value markedGradient(const Node& /*node*/, Value dy) {
  const Value marked = lossScaleProxyGradient(dy);
  marked->getProducer()->pruneable = false;  // It is tracked even if no weight needs it.
  return marked;
}

}  // namespace

Operators lossScaling() {
  return {
      {.name = "Histogram",
       .domain = graphcoreDomain,
       .infer = binsOf,
       .gradient = noGradient,
       .lower = countBins,
       .makeOp = makeOpOfClass<popart::HistogramOp>,
       .withExtents = countLiveBins},
      {.name = "AutoLossScaleProxy",
       .domain = ownDomain,
       .infer = likeInput,
       .gradient = markedGradient,
       .lower = passOn,
       .makeOp = makeOpOfClass<popart::AutoLossScaleProxyOp>,
       .isView = true,
       .keptAxes = pointByPoint},
      {.name = "AutoLossScaleProxyGrad",
       .domain = ownDomain,
       .infer = likeInput,
       .lower = passOn,
       .makeOp = makeOpOfClass<popart::AutoLossScaleProxyGradOp>,
       .isView = true,
       .keptAxes = pointByPoint},
  };
}

}  // namespace abele::ops
