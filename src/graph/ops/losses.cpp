#include "graph/ir/extent.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

/// The loss of [N, C, ...] log probabilities, with the node's labels, class weights and settings.
Value negativeLogLikelihood(const Node& n, Value logProbabilities) {
  Values both{logProbabilities, cast(n.input(1), DataType::INT64)};
  for (std::int64_t axis = 0; axis < std::min(both[0].rank() - 1, both[1].rank()); ++axis)
    matchSizes(both, {axis == 0 ? 0 : axis + 1, axis});
  logProbabilities = both[0];
  const Value labels = both[1];
  const Shape& shape = logProbabilities.shape();
  require(isInteger(n.input(1).type()), "the labels must be integers, but are {}",
          n.input(1).type());
  require(shape.size() >= 2 && labels.shape() == pick(shape, otherAxes({1}, std::ssize(shape))),
          "scores of shape {} need labels of that shape without axis 1, but these are {}", shape,
          labels.shape());

  const Value ignored =
      n.has("ignore_index")
          ? equal(labels, n.integer("ignore_index"))
          : withRowsOf(labels, filled(n.graph(), {DataType::BOOL, labels.shape()}, 0));
  const Value classes = unsqueeze(where(ignored, 0, labels), 1);
  const auto atLabels = [&](Value table) {
    const Value taken = takeClass(table, classes, 1);
    return where(ignored, 0, widen(reshape(taken, labels.shape())));
  };
  Value losses = -atLabels(logProbabilities);
  Value weights = cast(logicalNot(ignored), losses.type());
  if (const Value perClass = n.input(2)) {
    require(perClass.shape() == Shape{shape[1]}, "there are {} classes, but weights of shape {}",
            shape[1], perClass.shape());
    weights = atLabels(listAlong(perClass, 1, std::ssize(shape)));
    losses = losses * weights;
  }

  const std::string reduction = n.oneOf("reduction", {"none", "sum", "mean"}, "mean");
  if (reduction != "none") losses = sumAll(losses);
  if (reduction == "mean") losses = losses / sumAll(weights);
  return cast(losses, n.input().type());
}

Values softmaxCrossEntropy(const Node& n) {
  const Value logProbabilities = logSoftmax(widen(n.input()), 1);
  return {negativeLogLikelihood(n, logProbabilities), cast(logProbabilities, n.input().type())};
}

}  // namespace

Operators losses() {
  return takingLiveRows({
      formula("NegativeLogLikelihoodLoss", {2, 3},
              [](const Node& n) { return negativeLogLikelihood(n, n.input()); }),
      formula("SoftmaxCrossEntropyLoss", {2, 3}, softmaxCrossEntropy),
  });
}

}  // namespace abele::ops
