// Reductions, and what is made of them: softmax, norms and losses.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "popart/ops/harness.hpp"

namespace abele::test {
namespace {

using Group = std::vector<double>;
using Inputs = std::vector<Grid>;

/// The elements whose indices differ from `index` only along the axes.
Group groupOf(const Grid& x, const Axes& axes, Shape index) {
  Group group;
  forEachIndex(pick(x.shape, axes), [&](const Shape& along) {
    for (std::size_t i = 0; i < axes.size(); ++i) index[axes[i]] = along[i];
    group.push_back(x(index));
  });
  return group;
}

double sumOf(const Group& group, double (*term)(double) = [](double x) { return x; }) {
  return std::transform_reduce(group.begin(), group.end(), 0.0, std::plus(), term);
}

double square(double x) { return x * x; }
double meanOf(const Group& group) { return sumOf(group) / group.size(); }
double varianceOf(const Group& group) {
  return sumOf(group, square) / group.size() - square(meanOf(group));
}
double logSumExp(const Group& group) { return std::log(sumOf(group, std::exp)); }

Grid reduced(const Grid& x, const Axes& axes, double (*summary)(const Group&)) {
  Shape shape = x.shape;
  for (const std::int64_t axis : axes) shape[axis] = 1;
  return tabulate(shape, [&](const Shape& i) { return summary(groupOf(x, axes, i)); });
}

Case reduction(const char* type, double (*summary)(const Group&), double lowest = -2) {
  return {type, {floats({2, 3, 2}, lowest), knownList({0, -1})}, [=](const Inputs& x) {
            return Inputs{reduced(x[0], {0, 2}, summary)};
          }};
}

TEST(Operators, Reductions) {
  const Input x = floatsOf({2, 3}, {1, 5, 5, 4, 2, 3});
  check({
      reduction("ReduceSum", [](const Group& g) { return sumOf(g); }),
      reduction("ReduceMean", meanOf),
      reduction("ReduceMax", [](const Group& g) { return std::ranges::max(g); }),
      reduction("ReduceMin", [](const Group& g) { return std::ranges::min(g); }),
      reduction(
          "ReduceProd",
          [](const Group& g) { return std::reduce(g.begin(), g.end(), 1.0, std::multiplies()); }),
      reduction("ReduceSumSquare", [](const Group& g) { return sumOf(g, square); }),
      reduction("ReduceL1", [](const Group& g) { return sumOf(g, std::fabs); }),
      reduction("ReduceL2", [](const Group& g) { return std::sqrt(sumOf(g, square)); }),
      reduction(
          "ReduceLogSum", [](const Group& g) { return std::log(sumOf(g)); }, 0.1),
      reduction("ReduceLogSumExp", logSumExp),
      {"ReduceSum", {x}, are({{{}, {20}}}), {{"keepdims", 0}}},
      {"ReduceSum", {x}, are({{{3}, {5, 7, 8}}}), {{"axes", Axes{0}}, {"keepdims", 0}}, 11},
      {"ReduceSum", {floatsOf({2}, {1, 2})}, are({{{2}, {1, 2}}}), {{"noop_with_empty_axes", 1}}},
      {"ReduceSum", {floats({0, 2}), knownList({0})}, are({{{1, 2}, {0, 0}}})},
      {"ReduceProd",
       {floatsOf({2, 3}, {0, 2, 3, 0, 0, 4}), knownList({1})},
       are({{{2, 1}, {0, 0}}})},
      {"ArgMax", {frozen(x)}, are({{{2, 1}, {1, 0}}}), {{"axis", 1}}},
      {"ArgMax",
       {frozen(x)},
       are({{{2}, {2, 0}}}),
       {{"axis", -1}, {"select_last_index", 1}, {"keepdims", 0}}},
      {"ArgMin", {frozen(x)}, are({{{1, 3}, {0, 1, 1}}})},
  });
}

Grid logSoftmax(const Grid& x, const Axes& axes) {
  const Grid logSums = reduced(x, axes, logSumExp);
  return tabulate(x.shape, [&](const Shape& i) { return x(i) - logSums(i); });
}

Reference softmaxOver(const Axes& axes) {
  return [=](const Inputs& x) { return pointwise(std::exp)({logSoftmax(x[0], axes)}); };
}

TEST(Operators, Softmax) {
  check({
      {"Softmax", {floats({2, 3, 4})}, softmaxOver({2})},
      {"Softmax", {floats({2, 3, 4}, 200, 204)}, softmaxOver({1}), {{"axis", 1}}},
      {"Softmax", {floats({2, 3, 4})}, softmaxOver({1, 2}), {}, 11},
      {"LogSoftmax",
       {floats({3, 4})},
       [](const Inputs& x) { return Inputs{logSoftmax(x[0], {0})}; },
       {{"axis", 0}}},
  });
}

constexpr double epsilon = 0.125;

/// Inputs 1 and 2 are the scale and the bias, per channel or broadcast.
Grid normalised(const Inputs& x, const Grid& mean, const Grid& variance, bool perChannel) {
  return tabulate(x[0].shape, [&](const Shape& i) {
    const Shape at = perChannel ? Shape{i[1]} : i;
    return (x[0](i) - mean(i)) / std::sqrt(variance(i) + epsilon) * x[1](at) + x[2](at);
  });
}

Inputs batchNormInTraining(const Inputs& x) {
  const Grid mean = reduced(x[0], {0, 2}, meanOf);
  const Grid variance = reduced(x[0], {0, 2}, varianceOf);
  const auto blend = [](const Grid& running, const Grid& batch) {
    return tabulate(running.shape,
                    [&](const Shape& c) { return 0.9 * running(c) + 0.1 * batch.values[c[0]]; });
  };
  return {normalised(x, mean, variance, true), blend(x[3], mean), blend(x[4], variance)};
}

TEST(Operators, Normalizations) {
  const std::vector batchNormInputs{floats({4, 3, 2}), floats({3}), floats({3}),
                                    frozen(floats({3})), frozen(floats({3}, 0.5))};
  check({
      {"BatchNormalization",
       batchNormInputs,
       batchNormInTraining,
       {{"epsilon", epsilon}, {"training_mode", 1}},
       15,
       1},
      {"BatchNormalization", batchNormInputs, batchNormInTraining, {{"epsilon", epsilon}}, 9, 1},
      {"BatchNormalization",
       batchNormInputs,
       [](const Inputs& x) {
         return Inputs{normalised(x, {{3, 1}, x[3].values}, {{3, 1}, x[4].values}, true)};
       },
       {{"epsilon", epsilon}}},
      {"InstanceNormalization",
       {floats({2, 3, 4}), floats({3}), floats({3})},
       [](const Inputs& x) {
         return Inputs{
             normalised(x, reduced(x[0], {2}, meanOf), reduced(x[0], {2}, varianceOf), true)};
       },
       {{"epsilon", epsilon}}},
      {"LayerNormalization",
       {floats({2, 3, 4}), floats({3, 4}), floats({4})},
       [](const Inputs& x) {
         const Grid mean = reduced(x[0], {1, 2}, meanOf);
         const Grid variance = reduced(x[0], {1, 2}, varianceOf);
         const auto inverse = pointwise([](double v) { return 1 / std::sqrt(v + epsilon); });
         return Inputs{normalised(x, mean, variance, false), mean, inverse({variance})[0]};
       },
       {{"epsilon", epsilon}, {"axis", 1}, {"stash_type", 11}}},
  });
}

TEST(Operators, Losses) {
  const Input logs = floatsOf({3, 2}, {-1, -2, -3, -4, -5, -6});
  const Input labels = integers({3}, {1, 0, 1});
  const Input someIgnored = integers({3}, {1, -100, 0}, DataType::INT32);
  const Input weights = floatsOf({2}, {1, 3});
  const char* nll = "NegativeLogLikelihoodLoss";
  check({
      {nll, {logs, labels}, are({{{}, {11.0 / 3}}})},
      {nll, {logs, labels, weights}, are({{{3}, {6, 3, 18}}}), {{"reduction", "none"}}},
      {nll, {logs, someIgnored, weights}, are({{{}, {11.0 / 4}}}), {{"ignore_index", -100}}},
      {nll, {logs, someIgnored}, are({{{}, {7}}}), {{"ignore_index", -100}, {"reduction", "sum"}}},
      {"SoftmaxCrossEntropyLoss",
       {floats({2, 3, 2}), integers({2, 2}, {2, 0, 1, 1})},
       [](const Inputs& x) {
         const Grid y = logSoftmax(x[0], {1});
         const double total = y({0, 2, 0}) + y({0, 0, 1}) + y({1, 1, 0}) + y({1, 1, 1});
         return Inputs{{{}, {-total / 4}}, y};
       }},
  });
  checkRefused({
      {nll, {logs, integers({3}, {0, 2, 0})}, "index 2"},
      {nll, {logs, integers({3}, {0, -1, 0})}, "index -1"},
      {nll, {logs, integers({2}, {0, 1})}, "need labels of that shape without axis 1"},
      {"BatchNormalization",
       {floats({2, 3}), floats({4}), floats({3}), floats({3}), floats({3})},
       "one entry for each channel"},
  });
}

}  // namespace
}  // namespace abele::test
