#include <gtest/gtest.h>

#include <limits>

#include "popart/ops/harness.hpp"

namespace abele::test {
namespace {

/// 0, 1, 2, ... in row-major order.
Input counting(const Shape& shape) {
  double next = 0;
  return floatsOf(shape, tabulate(shape, [&](const Shape&) { return next++; }).values);
}

Reference reshapedTo(const Shape& shape) {
  return [=](const std::vector<Grid>& x) { return std::vector{Grid{shape, x[0].values}}; };
}

TEST(Operators, Reshaping) {
  check({
      {"Identity", {floats({2, 3})}, reshapedTo({2, 3})},
      {"ai.graphcore:Detach", {frozen(floats({3}))}, reshapedTo({3})},
      {"Reshape", {floats({2, 3, 4}), knownList({0, -1, 2})}, reshapedTo({2, 6, 2})},
      {"Reshape", {floats({3, 0}), knownList({0, 5})}, reshapedTo({0, 5}), {{"allowzero", 1}}},
      {"Flatten", {floats({2, 3, 4})}, reshapedTo({2, 12})},
      {"Flatten", {floats({2, 3})}, reshapedTo({6, 1}), {{"axis", 2}}},
      {"Squeeze", {floats({1, 3, 1})}, reshapedTo({3})},
      {"Squeeze", {floats({1, 3, 1}), knownList({-1})}, reshapedTo({1, 3})},
      {"Unsqueeze", {floats({2, 3}), knownList({-1, 0})}, reshapedTo({1, 2, 3, 1})},
      {"Unsqueeze", {floats({2, 3})}, reshapedTo({2, 1, 3}), {{"axes", Axes{1}}}, 11},
      {"Transpose", {counting({2, 3})}, are({{{3, 2}, {0, 3, 1, 4, 2, 5}}})},
      {"Transpose",
       {counting({2, 1, 3})},
       are({{{1, 3, 2}, {0, 3, 1, 4, 2, 5}}}),
       {{"perm", Axes{1, 2, 0}}}},
      {"Expand", {counting({2, 1}), knownList({1, 1, 3})}, are({{{1, 2, 3}, {0, 0, 0, 1, 1, 1}}})},
      {"Tile", {counting({1, 2}), knownList({2, 2})}, are({{{2, 4}, {0, 1, 0, 1, 0, 1, 0, 1}}})},
  });
}

TEST(Operators, Slicing) {
  using Limits = std::numeric_limits<std::int64_t>;
  const auto slice = [](std::int64_t start, std::int64_t end, std::int64_t step,
                        const std::vector<double>& expected) {
    return Case{"Slice",
                {counting({6}), knownList({start}), knownList({end}), {}, knownList({step})},
                are({{{std::ssize(expected)}, expected}})};
  };
  check({
      slice(1, -1, 1, {1, 2, 3, 4}),
      slice(0, Limits::max(), 4, {0, 4}),
      slice(-1, Limits::min(), -2, {5, 3, 1}),
      slice(100, 3, -1, {5, 4}),
      slice(4, 2, 1, {}),
      {"Slice",
       {counting({2, 3})},
       are({{{2, 1}, {1, 4}}}),
       {{"starts", Shape{1}}, {"ends", Shape{2}}, {"axes", Axes{1}}},
       9},
      {"Split",
       {counting({2, 3}), knownList({1, 2})},
       are({{{2, 1}, {0, 3}}, {{2, 2}, {1, 2, 4, 5}}}),
       {{"axis", -1}}},
      {"Split", {counting({5})}, are({{{3}, {0, 1, 2}}, {{2}, {3, 4}}}), {{"num_outputs", 2}}},
      {"Concat",
       {counting({2, 1}), counting({2, 0}), counting({2, 2})},
       are({{{2, 3}, {0, 0, 1, 1, 2, 3}}}),
       {{"axis", 1}}},
      {"Trilu", {counting({3, 3})}, are({{{3, 3}, {0, 1, 2, 0, 4, 5, 0, 0, 8}}})},
      {"Trilu",
       {counting({1, 3, 2}), integers({}, {-1})},
       are({{{1, 3, 2}, {0, 0, 2, 0, 4, 5}}}),
       {{"upper", 0}}},
  });
}

TEST(Operators, Indexing) {
  check({
      {"Gather",
       {counting({3, 2}), integers({2, 2}, {0, 0, -1, 1})},
       are({{{2, 2, 2}, {0, 1, 0, 1, 4, 5, 2, 3}}})},
      {"Gather",
       {counting({2, 3}), integers({}, {2}, DataType::INT32)},
       are({{{2}, {2, 5}}}),
       {{"axis", 1}}},
      {"GatherElements",
       {counting({3, 3}), integers({2, 2}, {2, 2, 0, 1})},
       are({{{2, 2}, {2, 2, 3, 4}}}),
       {{"axis", 1}}},
  });
}

TEST(Operators, Constants) {
  check({
      {"Constant", {}, are({{{2}, {3, 4}}}), {{"value_ints", Shape{3, 4}}}},
      {"Constant", {}, are({{{}, {0.5}}}), {{"value_float", 0.5}}},
      {"Shape", {frozen(floats({2, 3, 4}))}, are({{{2}, {3, 4}}}), {{"start", -2}}},
      {"Size", {frozen(floats({2, 3}))}, are({{{}, {6}}})},
      {"ConstantOfShape",
       {knownList({1, 2})},
       are({{{1, 2}, {7, 7}}}),
       {{"value", Array::of<int>({1}, {7})}}},
      {"Range",
       {known(integers({}, {10})), known(integers({}, {4})), known(integers({}, {-2}))},
       are({{{3}, {10, 8, 6}}})},
  });
}

TEST(Operators, ShapeMistakesAreNamed) {
  checkRefused({
      {"Reshape", {floats({2, 3}), knownList({4, -1})}, "cannot reshape [2, 3] to [4, -1]"},
      {"Reshape", {floats({2, 3}), integers({2}, {3, 2})}, "must be known before the model runs"},
      {"Transpose", {floats({2, 3})}, "not a permutation", {{"perm", Axes{0, 0}}}},
      {"Squeeze", {floats({2, 3}), knownList({0})}, "must have size 1"},
      {"Split", {floats({5}), knownList({2, 2})}, "cannot split 5", {}, 2},
      {"Concat", {floats({2, 3}), floats({3, 2})}, "must differ only along axis 0", {{"axis", 0}}},
      {"Gather", {floats({3}), integers({1}, {3})}, "index 3"},
      {"Gather", {floats({3}), integers({1}, {0})}, "axis 1 is out of range", {{"axis", 1}}},
  });
}

}  // namespace
}  // namespace abele::test
