#include <algorithm>
#include <cmath>

#include "poplibs/ordering.hpp"
#include "popops/AllTrue.hpp"
#include "popops/DynamicSlice.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Encoding.hpp"
#include "popops/Gather.hpp"
#include "popops/Loop.hpp"
#include "popops/Pad.hpp"
#include "popops/ScaledAdd.hpp"
#include "popops/Scatter.hpp"
#include "popops/Sort.hpp"
#include "popops/TopK.hpp"
#include "poprand/RandomGen.hpp"
#include "poputil/exceptions.hpp"
#include "support/graph_test.hpp"

namespace abele {
namespace {

using poplar::FLOAT;
using poplar::HALF;
using poplar::INT;
using poplar::Tensor;
using poplar::UNSIGNED_INT;
using poputil::poplibs_error;
using Values = std::vector<double>;
using Slices = test::GraphTest;
using Ordering = test::GraphTest;
using Padding = test::GraphTest;
using Encoding = test::GraphTest;
using RandomGen = test::GraphTest;

TEST_F(Slices, DynamicOnesWrapInEachDimension) {
  const Tensor x = counting(FLOAT, {3, 2, 4});
  const Tensor at = input(UNSIGNED_INT, {2}, {3, 2});
  const Tensor slice = popops::dynamicSlice(graph, x, at, {2, 0}, {3, 2}, prog);
  popops::dynamicUpdate(graph, x, popops::neg(graph, slice, prog), at, {2, 0}, {3, 2}, prog);
  Values sliced;
  Values updated = Array::of({24}, axisRange(0, 24)).toVector<double>();
  for (int i = 0; i < 2; ++i) {
    for (int j = 0; j < 2; ++j) {
      for (int k = 0; k < 3; ++k) {
        const int position = (2 + i) % 3 * 8 + j * 4 + (3 + k) % 4;
        sliced.push_back(position);
        updated[position] *= -1;
      }
    }
  }
  EXPECT_EQ(values(slice), sliced);
  EXPECT_EQ(values(x), updated);
  EXPECT_REFUSED(popops::dynamicSlice(graph, x, at, {2, 0}, {5, 2}, prog), poplibs_error,
                 "no slices of sizes [5, 2]");
  EXPECT_REFUSED(popops::dynamicSlice(graph, x, at, {2}, {1}, prog), poplibs_error,
                 "an integer offset for each");
}

TEST_F(Slices, ManyAtOnceSkipOrRemapWhatIsOutOfRange) {
  const Tensor x = popops::createSliceableTensor(graph, HALF, {2, 3}, {1}, {1});
  popops::iota(graph, x, 1, prog);
  const Tensor at = input(UNSIGNED_INT, {4, 1}, {2, 7, 0, 2});
  const Tensor slices = popops::multiSlice(graph, x, at, {1}, {1}, prog, {}, {});
  EXPECT_EQ(slices.shape(), popops::createSliceTensor(graph, x, {1}, {1}, 4).shape());
  EXPECT_EQ(values(slices), (Values{3, 6, 0, 0, 1, 4, 3, 6}));
  EXPECT_EQ(values(popops::multiSlice(graph, x, at, {1}, {1}, prog, {},
                                      {{"remapOutOfBoundIndices", "true"}})),
            (Values{3, 6, 1, 4, 1, 4, 3, 6}));
  popops::multiUpdateAdd(graph, x, slices, at, input(FLOAT, {}, {2}), {1}, {1}, prog, {}, {});
  EXPECT_EQ(values(x), (Values{3, 2, 15, 12, 5, 30}));
  popops::multiUpdate(graph, x, counting(HALF, {4, 2, 1}), at, {1}, {1}, prog, {}, {});
  EXPECT_EQ(values(x), (Values{4, 2, 6, 5, 5, 7}));
  popops::multiUpdateMax(graph, x, input(HALF, {4, 2, 1}, {9, 0, 9, 9, 0, 8, 0, 0}), at, {1}, {1},
                         prog, {}, {});
  EXPECT_EQ(values(x), (Values{4, 2, 9, 8, 5, 7}));
}

TEST_F(Slices, GatherAndScatter) {
  const Tensor x = counting(INT, {2, 3});
  const Tensor picked = popops::gather(graph, x, input(INT, {2, 1}, {2, 0}), 1, prog, {});
  EXPECT_EQ(shapeOf(picked), (Shape{2, 2, 1}));
  EXPECT_EQ(values(picked), (Values{2, 0, 5, 3}));
  popops::scatter(graph, x, input(INT, {2}, {2, 0}), input(INT, {2, 2}, {10, 20, 30, 40}), 1, {0},
                  {1}, {1}, prog);
  EXPECT_EQ(values(x), (Values{20, 1, 10, 40, 4, 30}));
}

TEST_F(Slices, XlaGatherPlacesItsSlicesAndKeepsThemInside) {
  const Tensor x = counting(INT, {3, 4});
  // The vectors are columns, of (column, row). The second is moved from (3, -1) to (2, 0).
  const Tensor at = input(INT, {2, 2}, {1, 3, 2, -1});
  const Tensor pairs = popops::gather(graph, x, at, 0, {0}, {1, 2}, {0}, {1, 0}, prog);
  EXPECT_EQ(values(pairs), (Values{9, 2, 10, 3}));
  const Tensor rows =
      popops::gather(graph, x, input(INT, {2}, {2, 0}), 1, {1, 2}, {1, 3}, {}, {0}, prog);
  EXPECT_EQ(shapeOf(rows), (Shape{2, 1, 3}));
  EXPECT_EQ(values(rows), (Values{8, 9, 10, 0, 1, 2}));
  EXPECT_REFUSED(popops::gather(graph, x, at, 0, {0}, {1, 2}, {1}, {1, 0}, prog), poplibs_error,
                 "must be 1 in the collapsed dimensions [1]");
}

TEST_F(Slices, ScatterWithAFunctionTakesItsWindowsInTurn) {
  const Tensor x = counting(INT, {2, 2});
  const auto update = [](poplar::Graph& g, Tensor& present, Tensor& given, auto& steps) {
    using namespace popops::expr;
    return popops::map(g, _1 * 10 + _2, {present, given}, steps);
  };
  popops::scatter(graph, x, input(INT, {3}, {1, 7, 1}), input(INT, {3, 2}, {4, 5, 0, 0, 6, 7}), 1,
                  {1}, {0}, {0}, update, prog);
  EXPECT_EQ(values(x), (Values{0, 1, 246, 357}));
}

TEST_F(Slices, AForLoopCountsToALimitThatIsKnownAtRunTime) {
  const Tensor count = counting(UNSIGNED_INT, {});
  const Tensor digits = counting(UNSIGNED_INT, {});
  poplar::program::Sequence body;
  popops::scaledAddTo(graph, digits, 10, count, 1, body);
  prog.add(popops::countedForLoop(graph, count, 7, input(UNSIGNED_INT, {1}, {1}), -2, body));
  prog.add(popops::countedForLoop(graph, 0, input(INT, {}, {2}), 1, body));
  EXPECT_EQ(values(digits), Values{75311});
  EXPECT_REFUSED(popops::countedForLoop(graph, count, 0, counting(INT, {}), 1, body), poplibs_error,
                 "not unsigned int [] and int []");
}

TEST_F(Slices, ACountedLoopGivesItsIndex) {
  const Tensor x = counting(UNSIGNED_INT, {6});
  prog.add(popops::countedLoop(graph, 1, 6, 2, [&](const Tensor& i) {
    poplar::program::Sequence body;
    popops::dynamicUpdate(graph, x, popops::mul(graph, i, 10, body), i, {0}, {1}, body);
    return body;
  }));
  EXPECT_EQ(values(x), (Values{0, 10, 2, 30, 4, 50}));
  EXPECT_EQ(values(popops::allTrue(graph, popops::lt(graph, x, 51, prog), prog)), Values{1});
  EXPECT_EQ(values(popops::allTrue(graph, popops::lt(graph, x, 50, prog), prog)), Values{0});
}

TEST_F(Ordering, SortsAreStableWithNaNLast) {
  const Tensor keys = input(HALF, {6, 1}, {NAN, 0, 2, -0.0, -INFINITY, -1});
  const Tensor payload = counting(INT, {6, 1});
  EXPECT_EQ(values(popops::sortKeyValue(graph, keys, payload, 0, prog)),
            (Values{4, 5, 1, 3, 2, 0}));
  const Tensor columns = input(INT, {3, 2}, {3, -1, -7, 5, 0, -2});
  const Tensor order = counting(INT, {3, 2});
  popops::sortKeyValueInPlace(graph, columns, order, 0, prog);
  EXPECT_EQ(values(columns), (Values{-7, -2, 0, -1, 3, 5}));
  EXPECT_EQ(values(order), (Values{2, 5, 4, 1, 0, 3}));
}

TEST_F(Ordering, TopKInEachOrder) {
  using enum popops::SortOrder;
  const Tensor x = input(FLOAT, {1, 5}, {5, 1, 7, 5, 2});
  const auto places = [&](const popops::TopKParams& params) {
    return values(popops::topKWithPermutation(graph, prog, x, params).second);
  };
  EXPECT_EQ(places({3, true, DESCENDING}), (Values{2, 0, 3}));
  EXPECT_EQ(places({3, true, ASCENDING}), (Values{0, 3, 2}));
  EXPECT_EQ(places({3, false, DESCENDING}), (Values{0, 4, 1}));
  EXPECT_EQ(values(popops::topK(graph, prog, x, {2, false, NONE})), (Values{1, 2}));
  EXPECT_REFUSED(places({6, true, NONE}), poplibs_error, "cannot take 6");
}

TEST_F(Ordering, CumulativeSums) {
  const Tensor x = input(INT, {3, 2}, {1, -2, 3, 4, 5, 6});
  const auto sums = [&](std::int64_t axis, poplibs::Summation summation) {
    return values(poplibs::cumulativeSum(graph, x, axis, summation, prog, {}));
  };
  EXPECT_EQ(sums(0, {}), (Values{1, -2, 4, 2, 9, 8}));
  EXPECT_EQ(sums(1, {.reverse = true}), (Values{-1, -2, 7, 4, 11, 6}));
  EXPECT_EQ(sums(0, {.exclusive = true, .reverse = true}), (Values{8, 10, 5, 6, 0, 0}));
}

TEST_F(Padding, ByValueEdgeAndReflection) {
  using enum popops::padding::Type;
  const Tensor x = counting(FLOAT, {3});
  EXPECT_EQ(values(popops::pad(graph, counting(FLOAT, {2, 2}), {1, -1}, {0, 1}, 9)),
            (Values{9, 9, 1, 9, 3, 9}));
  EXPECT_EQ(values(popops::pad(x, 2, 1, 0, EDGE)), (Values{0, 0, 0, 1, 2, 2}));
  EXPECT_EQ(values(popops::pad(x, 2, 2, 0, REFLECT)), (Values{2, 1, 0, 1, 2, 1, 0}));
  EXPECT_REFUSED(popops::pad(x, 3, 0, 0, REFLECT), poplibs_error, "too short");
}

TEST_F(Encoding, OneHotMasksAnIndexOutOfRange) {
  const Tensor encoded = counting(HALF, {2, 3});
  const Tensor labels = input(UNSIGNED_INT, {2}, {MASKED_LABEL_CODE, 1});
  popops::encodeOneHot(graph, labels, encoded, prog);
  EXPECT_EQ(values(encoded), (Values{0, 0, 0, 0, 1, 0}));
  popops::encodeOneHot(graph, labels, encoded, prog, input(HALF, {}, {5}), input(HALF, {}, {2}));
  EXPECT_EQ(values(encoded), (Values{2, 2, 2, 2, 5, 2}));
}

TEST_F(RandomGen, AnEngineOptionSeedsAsSetSeedDoes) {
  const Tensor x = poprand::uniform(graph, nullptr, 0, counting(FLOAT, {}), FLOAT, 0, 1, prog);
  graph.createHostRead("x", x);
  poplar::Engine engine = loaded({{"prng.seed", "42"}});
  engine.run();
  float drawn = 0;
  engine.readTensor("x", &drawn, &drawn + 1);
  EXPECT_NE(values(x), Values{drawn});
  EXPECT_REFUSED(loaded({{"prng.seed", "-1"}}), poplar::invalid_option, "not '-1'");

  poplar::program::Sequence seeding;
  poprand::setSeed(graph, input(UNSIGNED_INT, {2}, {42, 0}), 0, seeding);
  prog = {seeding, prog};
  EXPECT_EQ(values(x), Values{drawn});
}

TEST_F(RandomGen, EachDistributionHasItsMomentsAndBounds) {
  constexpr std::int64_t count = 40000;
  const Tensor seed = input(UNSIGNED_INT, {2}, {1, 2});
  const Tensor ones = input(FLOAT, {1}, {1}).broadcast(count, 0);
  const auto expect = [&](const Tensor& drawn, double mean, double variance, double reach) {
    double sum = 0;
    double squares = 0;
    double furthest = 0;
    for (const double value : values(drawn)) {
      sum += value;
      squares += (value - mean) * (value - mean);
      furthest = std::max(furthest, std::abs(value - mean));
    }
    EXPECT_NEAR(sum / count, mean, 4 * std::sqrt(variance / count));
    EXPECT_NEAR(squares / count, variance, 0.04 * variance);
    EXPECT_LE(furthest, reach);
  };
  expect(poprand::uniform(graph, &seed, 0, ones, FLOAT, -1, 5, prog), 2, 3, 3);
  expect(poprand::uniform(graph, &seed, 1, ones, INT, -2, 2, prog), 0, 2, 2);
  expect(poprand::normal(graph, &seed, 2, ones, HALF, 1, 2, prog), 1, 4, 12);
  expect(poprand::truncatedNormal(graph, &seed, 3, ones, FLOAT, 0, 1, 2, prog), 0, 0.77374, 2);
  expect(poprand::bernoulli(graph, &seed, 4, ones, INT, 0.25, prog), 0.25, 0.1875, 0.75);
  expect(poprand::dropout(graph, &seed, 5, ones, ones, 0.5, 2, prog), 1, 1, 1);
}

TEST_F(RandomGen, NumbersFollowTheSeedAndNotTheLayout) {
  const Tensor seed = input(UNSIGNED_INT, {2}, {7, 0});
  const Tensor x = counting(FLOAT, {4, 4});
  const auto draw = [&](const Tensor* from, unsigned modifier, const Tensor& reference) {
    return values(poprand::uniform(graph, from, modifier, reference, FLOAT, 0, 1, prog));
  };
  EXPECT_EQ(draw(&seed, 0, x), draw(&seed, 0, x.transpose()));
  EXPECT_NE(draw(&seed, 0, x), draw(&seed, 1, x));
  poprand::setSeed(graph, seed, 0, prog);
  const Values first = draw(nullptr, 0, x);
  EXPECT_NE(draw(nullptr, 0, x), first);
  poprand::setSeed(graph, seed, 0, prog);
  EXPECT_EQ(draw(nullptr, 0, x), first);
}

}  // namespace
}  // namespace abele
