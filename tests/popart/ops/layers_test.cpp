// Matrix products, convolutions and pooling.

#include <gtest/gtest.h>

#include "popart/ops/harness.hpp"

namespace abele::test {
namespace {

using Inputs = std::vector<Grid>;

Reference productOfShape(const Shape& shape) {
  return [=](const Inputs& x) {
    return Inputs{tabulate(shape, [&](const Shape& i) {
      double total = 0;
      Shape left = i;
      Shape right = i;
      for (std::int64_t k = 0; k < x[0].shape.back(); ++k) {
        left.back() = right[i.size() - 2] = k;
        total += x[0](left) * x[1](right);
      }
      return total;
    })};
  };
}

TEST(Operators, MatrixProducts) {
  const Input matrix = floatsOf({2, 2}, {1, 2, 3, 4});
  const Input vector = floatsOf({2}, {1, 10});
  check({
      {"MatMul", {floats({2, 3}), floats({3, 4})}, productOfShape({2, 4})},
      {"MatMul", {floats({2, 2, 3}), floats({3, 4})}, productOfShape({2, 2, 4})},
      {"MatMul", {floats({2, 1, 2, 3}), floats({3, 3, 2})}, productOfShape({2, 3, 2, 2})},
      {"MatMul", {floats({2, 0}), floats({0, 3})}, productOfShape({2, 3})},
      {"MatMul", {matrix, vector}, are({{{2}, {21, 43}}})},
      {"MatMul", {vector, floatsOf({1, 2, 2}, {1, 2, 3, 4})}, are({{{1, 2}, {31, 42}}})},
      {"MatMul", {vector, vector}, are({{{}, {101}}})},
      {"MatMul", {integers({1, 2}, {2, 3}), integers({2, 1}, {4, -5})}, are({{{1, 1}, {-7}}})},
      {"Gemm", {matrix, matrix}, are({{{2, 2}, {5, 11, 11, 25}}}), {{"transB", 1}}},
      {"Gemm",
       {matrix, matrix, vector},
       are({{{2, 2}, {20.5, 33, 28.5, 45}}}),
       {{"transA", 1}, {"alpha", 2.0}, {"beta", 0.5}}},
  });
}

/// A convolution whose windows start `pad` before the field.
Reference convolution(const Shape& shape, const Shape& pad, std::int64_t stride = 1,
                      std::int64_t dilation = 1, std::int64_t groups = 1) {
  return [=](const Inputs& x) {
    return Inputs{tabulate(shape, [&](const Shape& out) {
      double total = x.size() > 2 ? x[2]({out[1]}) : 0;
      forEachIndex(x[1].shape, [&](const Shape& tap) {
        Shape at{out[0], out[1] / (shape[1] / groups) * x[1].shape[1] + tap[1]};
        for (std::size_t axis = 2; axis < shape.size(); ++axis) {
          at.push_back(out[axis] * stride + tap[axis] * dilation - pad[axis - 2]);
          if (at[axis] < 0 || at[axis] >= x[0].shape[axis]) return;
        }
        if (tap[0] == out[1]) total += x[0](at) * x[1](tap);
      });
      return total;
    })};
  };
}

TEST(Operators, Convolutions) {
  check({
      {"Conv",
       {floatsOf({1, 1, 4}, {1, 2, 3, 4}), floatsOf({1, 1, 2}, {1, 10})},
       are({{{1, 1, 3}, {21, 32, 43}}})},
      {"Conv",
       {floats({2, 2, 4, 3}), floats({3, 2, 3, 3}), floats({3})},
       convolution({2, 3, 4, 3}, {1, 1}),
       {{"pads", Shape{1, 1, 1, 1}}}},
      {"Conv",
       {floats({1, 4, 5, 4}), floats({2, 2, 2, 2})},
       convolution({1, 2, 2, 2}, {0, 1}, 2, 2, 2),
       {{"group", 2},
        {"strides", Shape{2, 2}},
        {"dilations", Shape{2, 2}},
        {"pads", Shape{0, 1, 1, 0}}}},
      {"Conv",
       {floats({1, 2, 4}), floats({1, 2, 2})},
       convolution({1, 1, 4}, {1}),
       {{"auto_pad", "SAME_LOWER"}}},
      {"Conv",
       {floats({1, 2, 4}), floats({1, 2, 2})},
       convolution({1, 1, 4}, {0}),
       {{"auto_pad", "SAME_UPPER"}}},
      {"Conv",
       {floats({1, 1, 2, 3, 2}), floats({2, 1, 2, 2, 1})},
       convolution({1, 2, 1, 2, 2}, {0, 0, 0})},
  });
}

TEST(Operators, Pooling) {
  const Input row = floatsOf({1, 1, 5}, {-1, -4, 3, 2, 6});
  const Input image = floatsOf({1, 2, 2, 2}, {1, 4, 3, 2, 8, 5, 6, 7});
  const auto pool = [&](const char* type, const std::vector<double>& expected,
                        Attributes attributes) {
    attributes.insert({{"kernel_shape", Shape{2}}, {"strides", Shape{2}}});
    return Case{type, {row}, are({{{1, 1, std::ssize(expected)}, expected}}), attributes};
  };
  check({
      pool("MaxPool", {-1, 3}, {}),
      pool("MaxPool", {-1, 3, 6}, {{"ceil_mode", 1}}),
      pool("MaxPool", {-1, 3, 6}, {{"pads", Shape{1, 0}}}),
      pool("MaxPool", {3, 6}, {{"dilations", Shape{2}}}),
      pool("AveragePool", {-1, -0.5, 4}, {{"pads", Shape{1, 0}}}),
      pool("AveragePool", {-0.5, -0.5, 4}, {{"pads", Shape{1, 0}}, {"count_include_pad", 1}}),
      pool("AveragePool", {-2.5, 2.5, 6}, {{"ceil_mode", 1}, {"count_include_pad", 1}}),
      pool("AveragePool", {-2.5, 2.5, 6}, {{"auto_pad", "SAME_UPPER"}}),
      {"MaxPool", {image}, are({{{1, 2, 1, 2}, {3, 4, 8, 7}}}), {{"kernel_shape", Shape{2, 1}}}},
      {"GlobalMaxPool", {image}, are({{{1, 2, 1, 1}, {4, 8}}})},
      {"GlobalAveragePool", {image}, are({{{1, 2, 1, 1}, {2.5, 6.5}}})},
  });
}

TEST(Operators, LayerMistakesAreNamed) {
  checkRefused({
      {"MatMul", {floats({2, 3}), floats({4, 2})}, "cannot multiply [2, 3] by [4, 2]"},
      {"Gemm", {floats({2, 2}), floats({2, 2}), floats({3})}, "does not broadcast"},
      {"Conv", {floats({1, 3, 4}), floats({2, 2, 1})}, "do not fit an input of shape [1, 3, 4]"},
      {"Conv", {floats({1, 1, 2}), floats({1, 1, 3})}, "does not fit in the padded field"},
      {"MaxPool",
       {floats({1, 1, 4})},
       "'strides' must be",
       {{"kernel_shape", Shape{2}}, {"strides", Shape{0}}}},
  });
}

}  // namespace
}  // namespace abele::test
