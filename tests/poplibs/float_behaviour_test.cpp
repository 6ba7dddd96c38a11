#include <cmath>
#include <limits>
#include <sstream>

#include "poplar/CSRFunctions.hpp"
#include "poplin/MatMul.hpp"
#include "popops/Cast.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Reduce.hpp"
#include "support/graph_test.hpp"

namespace abele {
namespace {

using poplar::FLOAT;
using poplar::HALF;
using poplar::Tensor;
using ::testing::ElementsAre;
using ::testing::IsNan;
using namespace popops::expr;

constexpr double infinity = std::numeric_limits<double>::infinity();

class FloatBehaviour : public test::GraphTest {
 public:
  void set(const poplar::FloatingPointBehaviour& behaviour) {
    setFloatingPointBehaviour(graph, prog, behaviour);
  }
  Tensor doubled(const Tensor& x) { return popops::add(graph, x, x, prog); }
};

TEST_F(FloatBehaviour, OverflowFollowsTheLatestSettingThatRan) {
  const Tensor x = input(HALF, {3}, {40000, -40000, 3});
  const Tensor before = doubled(x);
  set({false, false, false, false, false});
  const Tensor saturated = doubled(x);
  poplar::program::Sequence skipped;
  setFloatingPointBehaviour(graph, skipped, {false, false, false, false, true});
  prog.add(poplar::program::If(input(poplar::BOOL, {}, {0}), skipped, {}));
  const Tensor still = doubled(x);
  prog.add(skipped);
  const Tensor after = doubled(x);

  EXPECT_THAT(values(before), ElementsAre(infinity, -infinity, 6));
  EXPECT_THAT(values(saturated), ElementsAre(65504, -65504, 6));
  EXPECT_THAT(values(still), ElementsAre(65504, -65504, 6));
  EXPECT_THAT(values(after), ElementsAre(IsNan(), IsNan(), 6));
}

TEST_F(FloatBehaviour, EngineOptionsHoldFromLoadUntilAProgramChangesThem) {
  graph.createHostRead("sum", doubled(input(HALF, {}, {40000})));
  const auto sumOf = [](poplar::Engine& engine) {
    engine.run();
    Half sum;
    engine.readTensor("sum", &sum, &sum + 1);
    return static_cast<float>(sum);
  };
  poplar::Engine trapping = loaded({{"debug.floatPointOpException", "true"}});
  EXPECT_REFUSED(trapping.run(), poplar::application_runtime_error, "trap: overflow");
  EXPECT_REFUSED(trapping.run(1), poplar::application_runtime_error, "no program 1");
  EXPECT_REFUSED(poplar::Engine(compileGraph(graph, {prog}), {{"debug.nanOverflowMode", "true"}}),
                 poplar::invalid_option, "to compileGraph too");

  set({false, false, false, false, true});
  poplar::Engine engine = loaded({{"debug.nanOverflowMode", "false"}});
  EXPECT_EQ(sumOf(engine), 65504);
  EXPECT_THAT(sumOf(engine), IsNan());
  engine.load(device);
  EXPECT_EQ(sumOf(engine), 65504);
}

TEST_F(FloatBehaviour, AnEngineOptionTurnsStochasticRoundingOn) {
  const Tensor x = input(FLOAT, {}, {2048.5}).expand({0}).broadcast(4000, 0);
  const Tensor halves = popops::cast(graph, x, HALF, prog);
  graph.createHostRead("sum", popops::reduce(graph, halves, FLOAT, {0}, {}, prog));
  poplar::Engine engine = loaded({{"prng.enableStochasticRounding", "true"}});
  engine.run();
  float sum = 0;
  engine.readTensor("sum", &sum, &sum + 1);
  EXPECT_NEAR(sum / 4000, 2048.5, 0.1);
}

TEST_F(FloatBehaviour, AStoredExecutableRoundsAsItsOriginalDoes) {
  const Tensor x = popops::map(graph, Cast(Sin(_1) * 0.3, HALF), {counting(FLOAT, {8, 8})}, prog);
  graph.createHostRead("y", poplin::matMul(graph, x, x.transpose(), prog));
  poplar::Executable original =
      compileGraph(graph, {prog}, {{"prng.enableStochasticRounding", "true"}, {"prng.seed", "7"}});
  std::stringstream stream;
  original.serialize(stream);
  const auto bitsOf = [&](poplar::Engine engine) {
    engine.loadAndRun(device);
    std::vector<std::uint16_t> bits(64);
    engine.readTensor("y", bits.data(), bits.data() + bits.size());
    return bits;
  };
  const auto restored = bitsOf(poplar::Executable::deserialize(stream));
  EXPECT_EQ(restored, bitsOf(std::move(original)));
  EXPECT_NE(restored, bitsOf({graph, prog}));
}

TEST_F(FloatBehaviour, CastsSumsAndEachOperationOfAFormulaSaturate) {
  set({false, false, false, false, false});
  const Tensor x = input(HALF, {1, 2}, {40000, 40000});
  EXPECT_THAT(values(popops::map(graph, (_1 + _1) * 0.5, {x}, prog)), ElementsAre(32752, 32752));
  EXPECT_THAT(values(popops::cast(graph, input(FLOAT, {1}, {-1e9}), HALF, prog)),
              ElementsAre(-65504));
  EXPECT_THAT(values(popops::reduce(graph, x, {1}, popops::Operation::ADD, prog)),
              ElementsAre(65504));
  EXPECT_THAT(values(poplin::matMul(graph, x, x.transpose(), prog)), ElementsAre(65504));
}

TEST_F(FloatBehaviour, StochasticRoundingPicksANeighbourWithoutBias) {
  struct Case {
    double below, above, share;
  };
  constexpr std::int64_t count = 8192;
  setStochasticRounding(graph, prog, true);
  for (const auto [below, above, share] :
       {Case{1, 1 + 0x1p-10, 0.25}, Case{1 - 0x1p-11, 1, 0.875}, Case{-2048, -2047, 0.5},
        Case{0, 0x1p-24, 0.125}, Case{3, 3 + 0x1p-9, 0}}) {
    const Tensor x = input(FLOAT, {1}, {below + share * (above - below)}).broadcast(count, 0);
    const std::vector<double> rounded = values(popops::cast(graph, x, HALF, prog));
    const std::int64_t up = std::ranges::count(rounded, above);
    EXPECT_EQ(up + std::ranges::count(rounded, below), count) << below;
    EXPECT_NEAR(static_cast<double>(up) / count, share, share == 0 ? 0 : 0.02) << below;
  }
}

TEST_F(FloatBehaviour, StochasticSumsGrowWithTheSameBitsHoweverTheyAreRun) {
  const Tensor total = input(HALF, {4096}, std::vector<double>(4096, 2048));
  setStochasticRounding(graph, prog, true);
  poplar::program::Sequence body;
  popops::addInPlace(graph, total, 0.25, body);
  popops::addInPlace(graph, total, 0.25, body);
  prog.add(poplar::program::Repeat(40, body));
  graph.createHostRead("total", total);
  const auto run = [&](const poplar::OptionFlags& options) {
    poplar::Engine engine = loaded(options);
    engine.run();
    Array sums(DataType::FLOAT16, {4096});
    engine.readTensor("total", sums.bytes(), sums.bytes() + sums.byteSize());
    return sums.toVector<double>();
  };

  const std::vector<double> sums = run({{"abele.threads", "1"}});
  double gain = 0;
  double squares = 0;
  for (const double sum : sums) {
    gain += (sum - 2048) / 4096;
    squares += std::pow(sum - 2068, 2) / 4096;
  }
  EXPECT_NEAR(gain, 20, 0.5);
  // Eighty independent steps of 2, each with a chance of 1/8.
  EXPECT_NEAR(squares, 80 * 4 * 7.0 / 64, 4);
  EXPECT_EQ(run({{"abele.threads", "3"}}), sums);
  EXPECT_EQ(run({{"abele.optimise", "false"}}), sums);
}

TEST_F(FloatBehaviour, EachTrapThrowsOnlyWhenItIsOn) {
  const auto run = [&](const poplar::FloatingPointBehaviour& behaviour, const Any& formula,
                       const poplar::Type& type, double x) {
    prog = {};
    set(behaviour);
    popops::map(graph, formula, {input(type, {3}, {1, x, 1})}, prog, "formula");
    loaded().run();
  };
  const poplar::FloatingPointBehaviour all;
  using Fault = poplar::application_runtime_error;
  EXPECT_REFUSED(run(all, Sqrt(_1), FLOAT, -1), Fault, "formula: floating-point trap: invalid");
  EXPECT_REFUSED(run(all, 1 / _1, FLOAT, 0), Fault, "division by zero");
  EXPECT_REFUSED(run(all, 1 / Exp(_1), FLOAT, 100), Fault, "overflow");
  EXPECT_REFUSED(run(all, _1 * _1, HALF, 300), Fault, "overflow");
  EXPECT_REFUSED(run({true, true, false, false, true}, _1 * _1, HALF, 300), Fault, "invalid");

  EXPECT_NO_THROW(run({false, true, true, false, true}, Sqrt(_1), FLOAT, -1));
  EXPECT_NO_THROW(run({true, false, true, false, true}, 1 / _1, FLOAT, 0));
  EXPECT_NO_THROW(run({true, true, false, false, false}, _1 * _1, HALF, 300));
  EXPECT_NO_THROW(run(all, _1 + 1, FLOAT, std::nan("")));
  EXPECT_NO_THROW(run(all, _1 + 1, FLOAT, infinity));
  EXPECT_NO_THROW(run(all, Select(Sqrt(_1), 0, _1 > 0), FLOAT, -1));
}

}  // namespace
}  // namespace abele
