#include <cmath>
#include <limits>
#include <numbers>

#include "popops/Cast.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Reduce.hpp"
#include "popops/ScaledAdd.hpp"
#include "popops/Zero.hpp"
#include "poputil/Broadcast.hpp"
#include "poputil/TileMapping.hpp"
#include "poputil/Util.hpp"
#include "poputil/VertexTemplates.hpp"
#include "poputil/exceptions.hpp"
#include "support/graph_test.hpp"
#include "support/random.hpp"

namespace {

using namespace poplar;
using namespace popops::expr;
using popops::Operation;
using poputil::poplibs_error;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

constexpr double infinity = std::numeric_limits<double>::infinity();

class MapTest : public abele::test::GraphTest {
 public:
  std::vector<double> mapped(const Any& expression, const std::vector<Tensor>& tensors) {
    return values(popops::map(graph, expression, tensors, prog));
  }
};
using ReduceTest = abele::test::GraphTest;
using PoputilTest = abele::test::GraphTest;

TEST_F(MapTest, FloatFunctionsMatchTheStandardLibrary) {
  using Real = double (*)(double);
  const std::vector<std::pair<Any, Real>> functions{
      {Sqrt(_1), std::sqrt},
      {Cbrt(_1), std::cbrt},
      {Exp(_1), std::exp},
      {Exp2(_1), std::exp2},
      {Expm1(_1), std::expm1},
      {Log(_1), std::log},
      {Log1p(_1), std::log1p},
      {Sin(_1), std::sin},
      {Cos(_1), std::cos},
      {Tan(_1), std::tan},
      {Asin(_1), std::asin},
      {Acos(_1), std::acos},
      {Atan(_1), std::atan},
      {Sinh(_1), std::sinh},
      {Cosh(_1), std::cosh},
      {Tanh(_1), std::tanh},
      {Asinh(_1), std::asinh},
      {Atanh(_1), std::atanh},
      {Erf(_1), std::erf},
      {Erfc(_1), std::erfc},
      {Acosh(1 + _1), [](double x) { return std::acosh(1 + x); }},
      {Inv(_1), [](double x) { return 1 / x; }},
      {Rsqrt(_1), [](double x) { return 1 / std::sqrt(x); }},
      {Square(Square(_1)), [](double x) { return x * x * x * x; }},
      {Sigmoid(_1), [](double x) { return 1 / (1 + std::exp(-x)); }},
      {GeluErf(_1), [](double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }},
      {Pow(3, _1), [](double x) { return std::pow(3, x); }},
      {Atan2(_1, -2), [](double x) { return std::atan2(x, -2); }},
      {VarianceToInvStdDev(_1, 2), [](double x) { return 1 / std::sqrt(x + 2); }},
      {InvStdDevToVariance(_1, 2), [](double x) { return 1 / (x * x) - 2; }},
  };
  const Tensor x = input(FLOAT, {2}, {0.25, 0.875});
  for (std::size_t i = 0; i < functions.size(); ++i) {
    const auto& [expression, exact] = functions[i];
    EXPECT_THAT(mapped(expression, {x}), Pointwise(DoubleNear(1e-6), {exact(0.25), exact(0.875)}))
        << "function " << i;
  }
}

TEST_F(MapTest, RoundsAndClassifies) {
  const Tensor x = input(HALF, {4}, {-2.5, -0.75, 0.5, 1.5});
  EXPECT_THAT(mapped(Ceil(_1), {x}), ElementsAre(-2, 0, 1, 2));
  EXPECT_THAT(mapped(Floor(_1), {x}), ElementsAre(-3, -1, 0, 1));
  EXPECT_THAT(mapped(Trunc(_1), {x}), ElementsAre(-2, 0, 0, 1));
  EXPECT_THAT(mapped(Round(_1), {x}), ElementsAre(-3, -1, 1, 2));
  EXPECT_THAT(mapped(NearbyInt(_1), {x}), ElementsAre(-2, -1, 0, 2));
  EXPECT_THAT(mapped(Signum(_1) * Abs(-_1), {x}), ElementsAre(-2.5, -0.75, 0.5, 1.5));
  EXPECT_THAT(mapped(Clamp(_1, -1, 1), {x}), ElementsAre(-1, -0.75, 0.5, 1));

  const Tensor odd = input(HALF, {3}, {65504, -infinity, std::nan("")});
  EXPECT_THAT(mapped(IsFinite(_1), {odd}), ElementsAre(1, 0, 0));
  EXPECT_THAT(mapped(IsInf(_1), {odd}), ElementsAre(0, 1, 0));
  EXPECT_THAT(mapped(IsNaN(_1), {odd}), ElementsAre(0, 0, 1));
}

TEST_F(MapTest, ComputesOnIntegersAndBooleans) {
  const Tensor x = input(INT, {3}, {-7, 2, 9});
  const std::vector<std::pair<Any, std::vector<double>>> cases{
      {_1 / 2, {-3, 1, 4}},
      {_1 % 4, {-3, 2, 1}},
      {Sqrt(Max(_1, 0)), {0, 1, 3}},
      {_1 & 3, {1, 2, 1}},
      {_1 | 3, {-5, 3, 11}},
      {_1 ^ 3, {-6, 1, 10}},
      {BitwiseXnor(_1, 3), {5, -2, -11}},
      {~_1, {6, -3, -10}},
      {_1 << 2, {-28, 8, 36}},
      {_1 >> 28, {15, 0, 0}},
      {ShrSE(_1, 1), {-4, 1, 4}},
      {Popcount(_1), {30, 1, 2}},
      {CountLeadingZeros(_1), {0, 30, 28}},
      {_1 < 2, {1, 0, 0}},
      {_1 <= 2, {1, 1, 0}},
      {_1 > 2, {0, 0, 1}},
      {_1 >= 2, {0, 1, 1}},
      {_1 == 2 || _1 == 9, {0, 1, 1}},
      {_1 != 2 && !(_1 == 9), {1, 0, 0}},
      {Xor(_1 > 0, _1 > 5), {0, 1, 0}},
      {Select(_1, 100, _1 > 0), {100, 2, 9}},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(mapped(cases[i].first, {x}), cases[i].second) << "case " << i;
  }
  // The first two words of Philox4x32-10 for a key and a counter of zeros.
  const Tensor zeros = input(UNSIGNED_LONGLONG, {1}, {0});
  EXPECT_THAT(result(popops::randomBits(graph, 0, zeros, prog)).toVector<std::uint64_t>(),
              ElementsAre(0xe169c58d6627e8d5));
}

TEST_F(MapTest, ConstantsTakeTheTypeBesideThemWithAllTheirDigits) {
  const Tensor half = input(HALF, {1}, {1});
  const auto typeOf = [&](const Any& expression) {
    return popops::map(graph, expression, {half}, prog).elementType();
  };
  EXPECT_EQ(typeOf(Const(1) / 2 * _1), HALF);
  EXPECT_EQ(typeOf(Select(1, 0, _1 > 0) * _1), HALF);
  EXPECT_EQ(typeOf(Select(1, 0U, _1 > 0)), INT);
  EXPECT_EQ(typeOf(Const(1) + 0.5), FLOAT);
  EXPECT_EQ(typeOf(ConstHalf(1)), HALF);
  EXPECT_EQ(typeOf(Cast(_1, CHAR)), CHAR);
  EXPECT_THAT(mapped(Const(1) / 2 * _1, {half}), ElementsAre(0.5));
  EXPECT_THAT(mapped(Cast(_1, DOUBLE) * 0.1, {half}), ElementsAre(0.1));
  EXPECT_THAT(mapped(Cast(Select(0.1, 0, _1 > 0), DOUBLE), {half}), ElementsAre(0.1));

  constexpr std::int64_t large = (std::int64_t{1} << 62) + 1;
  const Tensor sum = popops::add(graph, input(LONGLONG, {1}, {1}), large, prog);
  EXPECT_THAT(result(sum).toVector<std::int64_t>(), ElementsAre(large + 1));
}

TEST_F(MapTest, ComputesASharedPartOnce) {
  Any doubled = _1;
  for (int i = 0; i < 100; ++i) doubled = doubled + doubled;
  EXPECT_THAT(mapped(doubled, {input(FLOAT, {1}, {1})}), ElementsAre(0x1p100));
}

TEST_F(MapTest, BroadcastsAndKeepsTheOrderOfMemory) {
  const Tensor column = input(FLOAT, {2, 1}, {10, 20});
  const Tensor t = counting(FLOAT, {3, 2}).transpose();
  const Tensor sum = popops::add(graph, column, t, prog);
  EXPECT_TRUE(sum.transpose().isContiguous());
  EXPECT_THAT(values(sum), ElementsAre(10, 12, 14, 21, 23, 25));
  EXPECT_THAT(values(popops::sub(graph, 1, column, prog)), ElementsAre(-9, -19));
  EXPECT_THAT(values(popops::mul(graph, column, t.slice(0, 0, 1), prog)), ElementsAre());
}

TEST_F(MapTest, WritesInPlaceAndToSeveralOutputs) {
  const Tensor a = counting(FLOAT, {3});
  const Tensor b = input(FLOAT, {3}, {10, 20, 30});
  popops::addInPlace(graph, a, a.reverse(0), prog);
  popops::mapWithOutput(graph, {_1 + _2, _1 - _2}, {a, b}, {a, b}, prog);
  popops::negWithOutput(graph, b[0], b.slice(1, 3), prog);
  EXPECT_THAT(values(a), ElementsAre(12, 22, 32));
  EXPECT_THAT(values(b), ElementsAre(-8, 8, 8));
  const std::vector<Tensor> both = popops::map(graph, {_1 > 20, _1 / 2}, {a}, prog);
  EXPECT_THAT(values(both[0]), ElementsAre(0, 1, 1));
  EXPECT_THAT(values(both[1]), ElementsAre(6, 11, 16));
}

TEST_F(MapTest, RefusesWhatHasNoMeaning) {
  const Tensor f = counting(FLOAT, {3});
  const Tensor i = counting(INT, {3});
  EXPECT_REFUSED(popops::add(graph, f, i, prog, "sum"), poplibs_error,
                 "sum/Add: the operands of Add must have one type, not float and int");
  EXPECT_REFUSED(popops::exp(graph, i, prog), poplibs_error, "Exp is not defined on int");
  EXPECT_REFUSED(popops::logicalNot(graph, i, prog), poplibs_error, "Not is not defined on int");
  EXPECT_REFUSED(popops::mul(graph, i, 0.5, prog), poplibs_error, "constant 0.5");
  EXPECT_REFUSED(popops::select(graph, f, f, f, prog), poplibs_error, "must be bool");
  EXPECT_REFUSED(popops::map(graph, _2, {f}, prog), poplibs_error, "_2");
  EXPECT_REFUSED(popops::add(graph, f, f.slice(0, 2), prog), poplibs_error, "[3] and [2]");
  EXPECT_REFUSED(popops::addInPlace(graph, f[0], f, prog), poplibs_error, "its output has []");
  EXPECT_REFUSED(popops::ltInPlace(graph, f, 1, prog), poplibs_error, "the result is bool");
  EXPECT_REFUSED(popops::zero(graph, f.broadcast(2, 0), prog), poplibs_error, "repeats");
  EXPECT_REFUSED(popops::neg(graph, f, prog, "", {{"fast", "true"}}), invalid_option, "'fast'");
  EXPECT_TRUE(prog.isEmpty());
}

TEST_F(MapTest, CastsAndFills) {
  const Tensor x = input(FLOAT, {2, 2}, {-1.5, 0, 2.75, 300});
  EXPECT_THAT(values(popops::cast(graph, x, UNSIGNED_CHAR, prog)), ElementsAre(0, 0, 2, 255));
  const Tensor ints = counting(INT, {4});
  prog.add(popops::cast(graph, x, ints));
  popops::fill(graph, ints[1], prog, 7.5);
  popops::zero(graph, ints[3], prog);
  EXPECT_THAT(values(ints), ElementsAre(-1, 7, 2, 0));
}

TEST_F(MapTest, ScaledAddRoundsOnce) {
  const Tensor a = input(HALF, {2}, {-60000, 1});
  const Tensor b = input(HALF, {2}, {60000, 2});
  popops::scaledAddTo(graph, a, b, 2.0F, prog);
  EXPECT_THAT(values(a), ElementsAre(60000, 5));
  popops::scaledSubtractFrom(graph, a, input(FLOAT, {}, {3}), b, input(FLOAT, {}, {2}), prog);
  EXPECT_THAT(values(a), ElementsAre(60000, 11));
}

TEST_F(ReduceTest, MatchesPlainLoops) {
  struct Case {
    Operation operation;
    double start;
    double (*combine)(double, double);
  };
  const std::vector<Case> cases{
      {Operation::ADD, 0, [](double a, double x) { return a + x; }},
      {Operation::MUL, 1, [](double a, double x) { return a * x; }},
      {Operation::MIN, infinity, [](double a, double x) { return std::min(a, x); }},
      {Operation::MAX, -infinity, [](double a, double x) { return std::max(a, x); }},
      {Operation::SQUARE_ADD, 0, [](double a, double x) { return a + x * x; }},
      {Operation::LOG_ADD, -infinity,
       [](double a, double x) { return std::log(std::exp(a) + std::exp(x)); }},
  };
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    graph = Graph(device);
    prog = {};
    abele::test::Random random(seed);
    const Case& with = cases[seed % cases.size()];
    const abele::Axes order = random.permutation(3);
    abele::Shape stored = random.shape(3, 5);
    if (random.chance(0.1)) stored[0] = 0;
    const auto type = random.chance(0.5) ? abele::DataType::FLOAT : abele::DataType::FLOAT16;
    const Tensor x = input(random.array(type, stored))
                         .dimShuffle(std::vector<unsigned>(order.begin(), order.end()));
    std::vector<std::size_t> dimensions;
    abele::Shape kept = abele::shapeOf(x);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (random.chance(0.5)) kept[dimensions.emplace_back(axis)] = 1;
    }

    std::vector<double> expected(abele::elementCount(kept), with.start);
    const std::vector<double> all = values(x);
    for (std::size_t n = 0; n < all.size(); ++n) {
      const std::size_t i = n / x.dim(2) / x.dim(1) % kept[0];
      const std::size_t j = n / x.dim(2) % x.dim(1) % kept[1];
      double& total = expected[(i * kept[1] + j) * kept[2] + n % x.dim(2) % kept[2]];
      total = with.combine(total, all[n]);
    }
    ASSERT_THAT(values(popops::reduce(graph, x, FLOAT, dimensions, with.operation, prog)),
                Pointwise(DoubleNear(1e-4), expected));
  }
}

TEST_F(ReduceTest, KeepsTheOrderOfMemory) {
  const Tensor channelsLast = counting(FLOAT, {2, 3, 4, 5}).dimShuffle({0, 3, 1, 2});
  const Tensor sum = popops::reduce(graph, channelsLast, {2}, Operation::ADD, prog);
  EXPECT_TRUE(sum.dimShuffle({0, 2, 1}).isContiguous());
}

TEST_F(ReduceTest, AccumulatesInATypeThatHoldsTheResult) {
  const Tensor flags = input(BOOL, {2, 2}, {1, 1, 0, 1});
  const auto reduced = [&](const Tensor& x, const Type& type, Operation operation) {
    return values(popops::reduce(graph, x, type, {0}, operation, prog));
  };
  EXPECT_THAT(reduced(flags, BOOL, Operation::LOGICAL_AND), ElementsAre(0, 1));
  EXPECT_THAT(reduced(flags, BOOL, Operation::LOGICAL_OR), ElementsAre(1, 1));
  EXPECT_THAT(reduced(flags, INT, Operation::ADD), ElementsAre(1, 2));
  EXPECT_THAT(reduced(input(HALF, {3}, {2048, 1, 1}), HALF, Operation::ADD), ElementsAre(2050));
  EXPECT_THAT(reduced(input(FLOAT, {2}, {1e6, 1}), FLOAT, Operation::LOG_ADD), ElementsAre(1e6));
  EXPECT_THAT(reduced(input(FLOAT, {2}, {-infinity, -infinity}), FLOAT, Operation::LOG_ADD),
              ElementsAre(-infinity));
  EXPECT_REFUSED(reduced(flags, BOOL, Operation::ADD), poplibs_error, "bool");
}

TEST_F(ReduceTest, UpdatesAndScales) {
  const Tensor x = counting(FLOAT, {2, 2});
  const Tensor scale = input(FLOAT, {}, {2});
  const Tensor out = input(HALF, {2, 1}, {100, 200});
  popops::reduceWithOutput(graph, x, out, {1}, {Operation::SQUARE_ADD, true, scale}, prog);
  EXPECT_THAT(values(out), ElementsAre(102, 226));

  const Tensor logs = input(FLOAT, {}, {3});
  popops::reduceWithOutput(graph, x[0], logs, {0}, {Operation::LOG_ADD, true, scale}, prog);
  EXPECT_NEAR(values(logs)[0], std::log(2 * std::exp(3) + std::exp(2)), 1e-6);

  EXPECT_REFUSED(popops::reduceWithOutput(graph, x, out, {1}, {Operation::MAX, true}, prog),
                 poplibs_error, "update and scale");
  EXPECT_REFUSED(popops::reduceWithOutput(graph, x, x, {1}, Operation::ADD, prog), poplibs_error,
                 "the shape [2]");
  EXPECT_REFUSED(popops::reduce(graph, x, {1, 1}, Operation::ADD, prog), poplibs_error, "[1, 1]");
}

TEST_F(PoputilTest, MapsLinearlyInWholeGrains) {
  const Tensor t = graph.addVariable(FLOAT, {101});
  poputil::mapTensorLinearly(graph, t);
  using Mapping = Graph::TileToTensorMapping;
  EXPECT_EQ(graph.getTileMapping(t),
            (Mapping{{{0, 34}}, {{34, 68}}, {{68, 101}}, {}, {}, {}, {}, {}}));
  poputil::mapTensorLinearlyWithOffset(graph, t, 50, 25, 7);
  EXPECT_EQ(graph.getTileMapping(t), (Mapping{{{50, 101}}, {}, {}, {}, {}, {}, {}, {{0, 50}}}));
}

TEST_F(PoputilTest, CopiesToNewTensors) {
  const Tensor t = counting(INT, {2});
  graph.setTileMapping(t, 1);
  const Tensor copy = poputil::duplicate(graph, t, prog);
  const Tensor far = poputil::copyToIpu(graph, t, prog, 1);
  popops::zero(graph, t, prog);
  EXPECT_THAT(values(concat(copy, far)), ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(graph.getTileMapping(far)[5], ElementsAre(Interval(0, 2)));
}

TEST_F(PoputilTest, BroadcastsAndNamesTemplates) {
  Tensor a = counting(INT, {2, 1});
  Tensor b = counting(INT, {3});
  poputil::broadcastToMatch(a, b);
  EXPECT_THAT(values(a), ElementsAre(0, 0, 0, 1, 1, 1));
  EXPECT_THAT(values(b), ElementsAre(0, 1, 2, 0, 1, 2));
  EXPECT_FALSE(poputil::canBroadcastToMatch(a, b.transpose()));
  EXPECT_EQ(poputil::templateVertex("ns::V", FLOAT, true, 3), "ns::V<float,true,3>");
}

}  // namespace
