// scikit-learn's linear models, whose coefficients are attributes.

#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

/// [samples, scores]. An input with one axis is one sample.
Value linearScores(const Node& n) {
  const Value x = flatten(cast(n.input(), DataType::FLOAT), n.input().rank() > 1 ? 1 : 0);
  const auto numbers = [&](std::string_view name) {
    return n.has(name)
               ? constant(n.graph(),
                          Array::of({std::ssize(n.reals(name))}, n.reals(name)).as(DataType::FLOAT))
               : Value();
  };
  const std::int64_t count = std::ssize(n.reals("coefficients"));
  const std::int64_t features = x.shape()[1];
  require(features > 0 && count > 0 && count % features == 0,
          "{} coefficients do not fit {} features", count, features);
  const Value rows = reshape(numbers("coefficients"), {count / features, features});
  return abele::gemm({x, rows, numbers("intercepts")}, {{"transB", 1}});
}

Value postTransformed(const Node& n, Value scores) {
  const std::string transform = n.oneOf("post_transform", {"NONE", "LOGISTIC", "SOFTMAX"}, "NONE");
  return transform == "NONE" ? scores : transform == "LOGISTIC" ? sigmoid(scores) : softmax(scores);
}

/// A class that is named by a string is given by its position.
Values linearClassifier(const Node& n) {
  Value scores = linearScores(n);
  if (scores.shape()[1] == 1) scores = concat({-scores, scores}, 1);
  const std::int64_t count = scores.shape()[1];
  const Shape labels = n.ints("classlabels_ints", axisRange(0, count));
  require(std::ssize(labels) == count, "it has {} labels for {} classes", labels.size(), count);
  const Value best = squeeze(argMax(scores, 1), {1});
  return {gather(constant(n.graph(), Array::of({count}, labels)), best),
          postTransformed(n, scores)};
}

Value linearRegressor(const Node& n) {
  const Value scores = linearScores(n);
  require(scores.shape()[1] == n.integer("targets", 1),
          "its coefficients give {} targets for this input, and not {}", scores.shape()[1],
          n.integer("targets", 1));
  return postTransformed(n, scores);
}

}  // namespace

Operators linearModels() {
  return {
      formula("LinearClassifier", {}, linearClassifier).in(mlDomain),
      formula("LinearRegressor", {}, linearRegressor).in(mlDomain),
  };
}

}  // namespace abele::ops
