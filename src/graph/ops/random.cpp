#include "graph/ir/random.hpp"

#include <numbers>

#include "graph/ir/extent.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"
#include "popart/ir.hpp"

namespace abele::ops {
namespace {

/// (key, positions) gives floats in [0, 1), from the top 24 bits of each random word.
const Operator randomUnit{
    .name = "RandomUnit",
    .domain = ownDomain,
    .inputs = {2},
    .infer = [](const Node& n) { return TensorInfo(DataType::FLOAT, n.input(1).shape()); },
    .lower =
        [](const Node&, Lowering& l) {
          const Expr bits = expr::Random(_1, expr::Cast(_2, poplarType(DataType::UINT64)));
          return mapInputs(l, expr::Cast(expr::Shr(bits, 40), poplar::FLOAT) * 0x1p-24);
        },
    .keptAxes = pointByPoint,
    .takesLiveRows = true,
};

/// Before opset 12 the kind of session decides whether it drops, and from then on the model does.
Values dropout(const Node& n) {
  const Value x = n.input();
  const double ratio = n.real("ratio", 0.5);
  requireFloat(x);
  require(0 <= ratio && ratio < 1, "the ratio must be in [0, 1), but is {}", ratio);
  const popart::Ir& ir = n.graph().getIr();
  const bool drops =
      !ir.layerModes.allEvaluate &&
      (n.opset() >= 12 ? n.flag("training_mode") : ir.isTraining() && !n.flag("is_test"));
  const DataType maskType = n.opset() < 10 && n.outputCount() > 1 ? x.type() : DataType::BOOL;
  if (!drops || ratio == 0) return {x, withRowsOf(x, filled(n.graph(), {maskType, x.shape()}, 1))};
  const Value kept = less(withRowsOf(x, randomUnits(n, x.shape())), 1 - ratio);
  return {where(kept, x * (1 / (1 - ratio)), 0), cast(kept, maskType)};
}

/// The attributes give what an input, if there is one, does not.
TensorInfo drawnInfo(const Node& n) {
  const Value like = n.input();
  const DataType type =
      like && !n.has("dtype") ? like.type() : n.dataType("dtype", DataType::FLOAT);
  require(isFloat(type), "the result must be floating point, but 'dtype' would be {}", type);
  return {type, like ? like.shape() : n.ints("shape")};
}

Value uniform(const Node& n) {
  const TensorInfo info = drawnInfo(n);
  const double low = n.real("low", 0);
  const Value units = withRowsOf(n.input(), randomUnits(n, info.shape()));
  return cast(units * (n.real("high", 1) - low) + low, info.dataType());
}

/// By Box and Muller's transform.
Value normal(const Node& n) {
  const TensorInfo info = drawnInfo(n);
  const Value units = randomUnits(n, concatenated({2}, info.shape()));
  const Value radius = sqrt(log(1 - slice(units, 0, 0, 1)) * -2);
  const Value standard = radius * cos(slice(units, 0, 1, 2) * (2 * std::numbers::pi));
  const Value drawn = reshape(standard * n.real("scale", 1) + n.real("mean", 0), info.shape());
  return cast(withRowsOf(n.input(), drawn), info.dataType());
}

Value bernoulli(const Node& n) {
  const Value chances = widen(n.input());
  requireFloat(chances);
  const Value units = withRowsOf(chances, randomUnits(n, chances.shape()));
  return cast(less(cast(units, chances.type()), chances), n.dataType("dtype", n.input().type()));
}

/// A draw's class is the number of running totals that it has reached.
Value multinomial(const Node& n) {
  const Shape& shape = n.input().shape();
  require(shape.size() == 2 && shape[1] > 0, "the input must be [batch, classes], but is {}",
          shape);
  const Value chances = softmax(cast(n.input(), DataType::DOUBLE));
  const Value totals = reshape(cumulativeSum(chances, 1), {shape[0], 1, shape[1]});
  const Value draws = randomUnits(n, {shape[0], n.integer("sample_size", 1), 1});
  const Value reached =
      lessOrEqual(slice(totals, 2, 0, shape[1] - 1), cast(draws, DataType::DOUBLE));
  const DataType type = n.dataType("dtype", DataType::INT32);
  return squeeze(sum(cast(reached, type), {2}), {2});
}

}  // namespace

Operators random() {
  return {
      binary("RandomBits", Takes::Integers, expr::Random(_1, _2), nullptr, ownDomain)
          .with(&Operator::takesLiveRows),
      randomUnit,
      formula("Dropout", {1, 3}, dropout)
          .with(&Operator::takesLiveRows)
          .withStatic({{1, "ratio"}, {2, "training_mode"}}),
      formula("Bernoulli", {}, bernoulli).with(&Operator::takesLiveRows),
      formula("Multinomial", {}, multinomial),
      formula("RandomUniform", {0}, uniform),
      formula("RandomUniformLike", {}, uniform)
          .with(&Operator::takesLiveRows)
          .with(&Operator::ignoresLastValues),
      formula("RandomNormal", {0}, normal),
      formula("RandomNormalLike", {}, normal)
          .with(&Operator::takesLiveRows)
          .with(&Operator::ignoresLastValues),
  };
}

}  // namespace abele::ops
