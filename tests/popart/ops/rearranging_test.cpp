#include <gtest/gtest.h>

#include "popart/ops/harness.hpp"

namespace abele::test {
namespace {

Reference row(const std::vector<double>& values) { return are({{{std::ssize(values)}, values}}); }

TEST(Operators, Pad) {
  const Input x = floatsOf({3}, {1, 2, 3});
  check({
      {"Pad", {x, knownList({1, 2}), floatsOf({}, {9})}, row({9, 1, 2, 3, 9, 9})},
      {"Pad", {x}, row({2, 3, 7}), {{"pads", Shape{-1, 1}}, {"value", 7.0}}, 9},
      {"Pad", {x, knownList({2, 1})}, row({1, 1, 1, 2, 3, 3}), {{"mode", "edge"}}},
      {"Pad", {x, knownList({2, 1})}, row({3, 2, 1, 2, 3, 2}), {{"mode", "reflect"}}},
      {"Pad", {x, knownList({2, 1})}, row({2, 3, 1, 2, 3, 1}), {{"mode", "wrap"}}},
      {"Pad",
       {floatsOf({2, 1}, {1, 2}), knownList({0, 1}), {}, knownList({-1})},
       are({{{2, 2}, {1, 0, 2, 0}}})},
  });
  checkRefused({{"Pad", {x, knownList({-2, -2})}, "do not fit the shape [3]"}});
}

TEST(Operators, Resize) {
  const Input x = floatsOf({2}, {0, 4});
  const Input twice = known(floatsOf({1}, {2}));
  const Input four = floatsOf({4}, {1, 2, 3, 4});
  check({
      {"Resize", {x, {}, twice}, row({0, 0, 4, 4})},
      {"Resize", {x, {}, twice}, row({0, 1, 3, 4}), {{"mode", "linear"}}},
      {"Resize",
       {x, {}, {}, knownList({3})},
       row({0, 2, 4}),
       {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}}},
      {"Resize", {four, {}, {}, knownList({2})}, row({1, 3})},
      {"Resize",
       {four, {}, {}, knownList({2})},
       row({2, 4}),
       {{"nearest_mode", "round_prefer_ceil"}}},
      {"Resize",
       {floatsOf({5}, {1, 2, 3, 4, 5}),
        {},
        known({Input::Role::Fed, Array::of<float>({1}, {0.6F})})},
       row({1, 3, 4}),
       {{"nearest_mode", "floor"}}},
      {"Resize", {x, twice}, row({0, 2, 4, 4}), {{"mode", "linear"}}, 10},
      {"Upsample",
       {floatsOf({1, 2}, {1, 2})},
       are({{{2, 4}, {1, 1, 2, 2, 1, 1, 2, 2}}}),
       {{"scales", std::vector{2.0, 2.0}}},
       7},
  });
  checkRefused({
      {"Resize", {x, {}, twice}, "nearest, linear or cubic", {{"mode", "area"}}},
      {"Resize", {x}, "either a scale or a size"},
  });
}

TEST(Operators, OneHotAndScatter) {
  const Input table = floatsOf({2, 3}, {1, 2, 3, 4, 5, 6});
  const Input updates = floatsOf({1, 2}, {10, 20});
  check({
      {"OneHot",
       {integers({3}, {1, -2, 5}), knownList({2}), floatsOf({2}, {3, 7})},
       are({{{3, 2}, {3, 7, 7, 3, 3, 3}}})},
      {"OneHot",
       {integers({3}, {1, 0, -1}), knownList({2}), floatsOf({2}, {0, 1})},
       are({{{2, 3}, {0, 1, 0, 1, 0, 0}}}),
       {{"axis", 0}},
       9},
      {"Scatter",
       {table, integers({1, 2}, {1, 0}), updates},
       are({{{2, 3}, {1, 20, 3, 10, 5, 6}}}),
       {},
       9},
      {"ScatterElements",
       {table, integers({1, 2}, {-1, 2}), updates},
       are({{{2, 3}, {1, 2, 33, 4, 5, 6}}}),
       {{"axis", 1}, {"reduction", "add"}}},
  });
}

TEST(Operators, Ordering) {
  const Input x = floatsOf({2, 3}, {1, 5, 3, 6, 2, 4});
  check({
      {"TopK", {x, knownList({2})}, are({{{2, 2}, {5, 3, 6, 4}}, {{2, 2}, {1, 2, 0, 2}}})},
      {"TopK", {x}, are({{{1, 3}, {6, 5, 4}}, {{1, 3}, {1, 0, 1}}}), {{"k", 1}, {"axis", 0}}, 9},
      {"TopK", {x, knownList({1})}, are({{{2, 1}, {1, 2}}, {{2, 1}, {0, 1}}}), {{"largest", 0}}},
      {"CumSum", {x, knownList({1})}, are({{{2, 3}, {1, 6, 9, 6, 8, 12}}})},
      {"CumSum",
       {x, knownList({-1})},
       are({{{2, 3}, {8, 3, 0, 6, 4, 0}}}),
       {{"exclusive", 1}, {"reverse", 1}}},
  });
  checkRefused({{"TopK", {x, knownList({4})}, "does not have 4 elements", {}, 2}});
}

TEST(Operators, MaxPoolGivesThePositionsOfItsMaxima) {
  check({{"MaxPool",
          {floatsOf({1, 2, 4}, {0, -1, 5, 3, -4, 8, 7, 9})},
          are({{{1, 2, 3}, {0, 5, 3, -4, 8, 9}}, {{1, 2, 3}, {0, 2, 3, 4, 5, 7}}}),
          {{"kernel_shape", Shape{2}}, {"strides", Shape{2}}, {"pads", Shape{1, 1}}}}});
}

TEST(Operators, Opset6BroadcastsFromAnAxis) {
  const Input x = floatsOf({2, 2}, {1, 2, 3, 4});
  const Input b = floatsOf({2}, {10, 20});
  check({
      {"Add", {x, b}, are({{{2, 2}, {11, 12, 23, 24}}}), {{"broadcast", 1}, {"axis", 0}}, 6},
      {"Mul", {x, b}, are({{{2, 2}, {10, 40, 30, 80}}}), {{"broadcast", 1}}, 6},
  });
}

}  // namespace
}  // namespace abele::test
