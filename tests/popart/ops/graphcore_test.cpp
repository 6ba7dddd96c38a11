#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "popart/ops/harness.hpp"

namespace abele::test {
namespace {

using Grids = std::vector<Grid>;

std::string gc(const std::string& type) { return "ai.graphcore:" + type; }

double tanhGelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

TEST(GraphcoreOperators, Elementwise) {
  const auto scaledSum = [](const Grids& x) {
    return Grids{
        tabulate({3}, [&](const Shape& i) { return x[2](i) * x[0](i) + x[3](i) * x[1](i); })};
  };
  check({
      {gc("Scale"), {floats({4})}, pointwise([](double x) { return 2.5 * x; }), {{"scale", 2.5}}},
      {gc("Scale"), {integers({2}, {4, 10})}, are({{{2}, {2, 5}}}), {{"scale", 0.5}}},
      {gc("ScaledAdd"),
       {floats({3}), floats({3})},
       pointwise([](double a, double b) { return 2 * a - b; }),
       {{"scale0", 2.0}, {"scale1", -1.0}}},
      {gc("ScaledAdd"), {floats({3}), floats({3}), floats({}), floats({})}, scaledSum},
      {gc("Gelu"), {floats({5})}, pointwise(tanhGelu)},
      {gc("GeluErf"), {floats({5})}, pointwise([](double x) {
         return x / 2 * std::erfc(-x / M_SQRT2);
       })},
      {gc("Swish"), {floats({5})}, pointwise([](double x) { return x / (1 + std::exp(-x)); })},
      {gc("Log1p"), {floats({4}, -0.5, 2)}, pointwise([](double x) { return std::log1p(x); })},
      {gc("Atan2"), {floats({6}), floats({6})}, pointwise([](double y, double x) {
         return std::atan2(y, x);
       })},
      {gc("Nop"), {frozen(floats({2}))}, pointwise([](double x) { return x; })},
      {gc("Init"),
       {},
       are({{{2}, {0, 0}}}),
       {{"shape", Shape{2}}, {"data_type", 1}, {"init_type", 1}}},
  });
}

TEST(GraphcoreOperators, Losses) {
  const Input x = floatsOf({2, 2}, {1, -2, 3, -4});
  const Input p = floatsOf({3, 2}, {0.25, 0.75, 0.5, 0.5, 0.125, 0.875});
  const Input labels = integers({3}, {0, 1, 0}, DataType::INT32);
  const double ln2 = std::log(2);
  check({
      {gc("L1"), {x}, are({{{}, {1.25}}}), {{"lambda", 0.5}}},
      {gc("L1"), {x}, are({{{2, 2}, {2, 4, 6, 8}}}), {{"lambda", 2.0}, {"reduction", "None"}}},
      {gc("IdentityLoss"), {x}, are({{{}, {-2}}}), {{"reduction", "Sum"}}},
      {gc("Nll"), {p, labels}, are({{{}, {2 * ln2}}})},
      {gc("Nll"), {p, labels}, are({{{}, {2.5 * ln2}}}), {{"ignoreIndex", 1}}},
      {gc("Nll"),
       {p, integers({3}, {-1, -1, -1}, DataType::INT32)},
       are({{{}, {0}}}),
       {{"ignoreIndex", -1}}},
      {gc("Nll"),
       {p, labels},
       are({{{3}, {-0.25, -0.5, -0.125}}}),
       {{"inputIsLogProbability", 1}, {"reduction", "None"}}},
  });
  checkRefused({
      {gc("L1"), {x}, "must be Sum, Mean or None", {{"lambda", 1.0}, {"reduction", "mean"}}},
      {gc("Nll"), {p, integers({2}, {0, 1})}, "labels must be integers of shape [3]"},
      {gc("Nll"), {p, integers({3}, {0, 2, 0})}, "2"},
  });
}

/// Sums over every path through the frames that spells the target. The blank is 0.
double ctcByEnumeration(const Grids& x, std::int64_t sample) {
  Shape target;
  for (std::int64_t s = 0; s < x[3]({sample}); ++s) target.push_back(x[1]({sample, s}));
  double probability = 0;
  forEachIndex(Shape(x[2]({sample}), x[0].shape[2]), [&](Shape path) {
    double score = 0;
    for (std::int64_t t = 0; t < std::ssize(path); ++t) score += x[0]({t, sample, path[t]});
    path.erase(std::unique(path.begin(), path.end()), path.end());
    std::erase(path, 0);
    if (path == target) probability += std::exp(score);
  });
  return -std::log(probability);
}

TEST(GraphcoreOperators, Ctc) {
  const std::vector inputs{floats({4, 3, 3}, -2, 0), integers({3, 2}, {1, 1, 2, 1, 9, 9}),
                           integers({3}, {4, 3, 2}), integers({3}, {2, 2, 0})};
  const auto each = [](const Grids& x) {
    return Grids{tabulate({3}, [&](const Shape& i) { return ctcByEnumeration(x, i[0]); })};
  };
  const auto mean = [&](const Grids& x) {
    const std::vector<double> losses = each(x)[0].values;
    return Grids{{{}, {(losses[0] / 2 + losses[1] / 2 + losses[2]) / 3}}};
  };
  const std::vector tooShort{frozen(floats({2, 1, 2}, -2, 0)), integers({1, 2}, {1, 1}),
                             integers({1}, {2}), integers({1}, {2})};
  check({
      {gc("Ctc"), inputs, each, {{"reduction", "None"}}},
      {gc("Ctc"), inputs, mean},
      {gc("Ctc"), tooShort, are({{{}, {std::numeric_limits<double>::infinity()}}})},
      {gc("Ctc"), tooShort, are({{{}, {0}}}), {{"zeroInfinity", 1}}},
  });
}

TEST(GraphcoreOperators, Norms) {
  const Input ones = floatsOf({4}, {1, 1, 1, 1});
  const Input one = floatsOf({1}, {1});
  check({
      {gc("GroupNormalization"),
       {floatsOf({1, 4, 1}, {0, 2, 1, 9}), floatsOf({4}, {1, 2, 3, 4}), ones},
       are({{{1, 4, 1}, {0, 3, -2, 5}}, {{2}, {1, 5}}, {{2}, {1, 0.25}}}),
       {{"num_groups", 2}, {"epsilon", 0.0}}},
      {gc("BatchNormalization"),
       {floatsOf({2, 1, 1}, {1, 5}), one, one, frozen(one), frozen(one)},
       are({{{2, 1, 1}, {0, 2}}, {{1}, {2}}, {{1}, {4.5}}, {{1}, {3}}, {{1}, {8}}}),
       {{"epsilon", 0.0}, {"momentum", 0.5}},
       20,
       1},
  });
  checkRefused({{gc("GroupNormalization"),
                 {floats({1, 4}), ones, ones},
                 "into 3 groups",
                 {{"num_groups", 3}}}});
}

TEST(GraphcoreOperators, Blocks) {
  const Input x = floatsOf({2, 3}, {0, 1, 2, 3, 4, 5});
  const Input block = floatsOf({1, 2}, {10, 20});
  const Input offsets = integers({2}, {1, 1}, DataType::UINT32);
  const Attributes place{{"axes", Axes{0, 1}}, {"sizes", Shape{1, 2}}};
  check({
      {gc("Subsample"), {x}, are({{{1, 2}, {0, 2}}}), {{"strides", Shape{2, 2}}}},
      {gc("DynamicSlice"), {x, offsets}, are({{{1, 2}, {4, 5}}}), place},
      {gc("DynamicSlice"), {x, integers({2}, {0, 2})}, are({{{1, 2}, {2, 0}}}), place},
      {gc("DynamicUpdate"), {x, offsets, block}, are({{{2, 3}, {0, 1, 2, 3, 10, 20}}}), place},
      {gc("DynamicAdd"), {x, offsets, block}, are({{{2, 3}, {0, 1, 2, 3, 14, 25}}}), place},
      {gc("DynamicZero"), {x, offsets}, are({{{2, 3}, {0, 1, 2, 3, 0, 0}}}), place},
  });
  checkRefused({
      {gc("DynamicUpdate"), {x, offsets, x}, "the block must have the shape [1, 2]", place},
      {gc("DynamicSlice"), {x, integers({1}, {0})}, "an integer offset for each", place},
  });
}

TEST(GraphcoreOperators, ScatterReduce) {
  const auto reducing = [](const char* reduction, const std::vector<double>& expected) {
    return Case{gc("ScatterReduce"),
                {floatsOf({1, 4}, {-1, -2, 0, 3}), integers({4}, {0, 0, 2, 2})},
                are({{{1, 3}, expected}}),
                {{"axis_size", 3}, {"reduction", reduction}}};
  };
  check({reducing("sum", {-3, 0, 3}), reducing("max", {-1, 0, 3}), reducing("min", {-2, 0, 0}),
         reducing("mul", {2, 1, 0})});
}

}  // namespace
}  // namespace abele::test
