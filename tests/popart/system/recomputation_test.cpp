#include <array>

#include "popart/system/trial.hpp"

namespace abele::test {
namespace {

constexpr std::array modes{RecomputationType::Standard, RecomputationType::NormOnly,
                           RecomputationType::Pipeline, RecomputationType::RecomputeAll};

/// A letter for each op of the type: r if it is marked to be recomputed, k if it is kept, and R for
/// a recomputation.
std::string marksOf(const Trial& trial, const std::string& type) {
  const auto letters = opsOfType(trial, type, [](const popart::Op::Settings& settings) {
    if (settings.phase != popart::Phase::Forward) return 'R';
    return settings.recomputeType == RecomputeType::Recompute ? 'r' : 'k';
  });
  return {letters.begin(), letters.end()};
}

/// With a checkpoint after every `period` layers but the last, if that is not 0.
Trial chain(int layers, int period = 0, std::int64_t rows = 4) {
  Trial trial{Network(rows, 8)};
  std::string x = "x";
  for (int layer = 1; layer <= layers; ++layer) {
    x = trial.network.dense(x);
    if (period > 0 && layer % period == 0 && layer < layers) x = trial.network.checkpoint(x);
  }
  trial.network.classify(x);
  return trial;
}

TEST(Recomputation, EveryModeKeepsEveryBitWithDropoutAndBatchNorm) {
  Trial plain{.batches = 3};
  Network& net = plain.network;
  std::string x = "x";
  for (int block = 0; block < 4; ++block) {
    const std::string dropped = net.dropout(net.batchNorm(net.dense(x)));
    plain.anchor(dropped).anchor(dropped + "/1").anchor(popart::getGradId(dropped));
    x = net.node("Add", {x, net.product(net.shuffled(dropped))});
    if (block % 2 == 0) x = net.checkpoint(x);
  }
  net.classify(x);

  const Arrays expected = plain.outcome();
  for (const RecomputationType mode : modes) {
    SCOPED_TRACE(static_cast<int>(mode));
    EXPECT_THAT(marksOf(plain.recomputing(mode), "Whiten"), testing::HasSubstr("R"));
    expectSameBits(plain.recomputing(mode).outcome(), expected);
  }
}

TEST(Recomputation, ModesMarkTheirOps) {
  EXPECT_EQ(marksOf(chain(6, 2), "Tanh"), "kkkkkk");
  // A checkpoint keeps the result before it, so only the first layer of each pair runs again.
  EXPECT_EQ(marksOf(chain(6, 2).recomputing(RecomputationType::RecomputeAll), "Tanh"), "rrrrkkRR");
  EXPECT_EQ(marksOf(chain(6, 2).recomputing(RecomputationType::Pipeline), "Tanh"), "rrrrkkRR");
  EXPECT_EQ(marksOf(chain(3).recomputing(RecomputationType::RecomputeAll), "Tanh"), "rrrRRR");
  EXPECT_EQ(marksOf(chain(3).recomputing(RecomputationType::Pipeline), "Tanh"), "kkk");

  Trial norms;
  norms.network.classify(norms.network.dense(norms.network.batchNorm(norms.network.dense("x"))));
  norms.options.autoRecomputation = RecomputationType::NormOnly;
  EXPECT_EQ(marksOf(norms, "Whiten"), "rR");
  EXPECT_EQ(marksOf(norms, "Tanh"), "kk");
}

TEST(Recomputation, ManualMarksWork) {
  const auto marking = [](const Attributes& mark) {
    Trial trial;
    Network& net = trial.network;
    net.classify(net.dense(net.node("Sigmoid", {net.dense("x")}, mark)));
    return trial;
  };
  Trial marked = marking(Network::marked(RecomputeType::Recompute));
  EXPECT_EQ(marksOf(marked, "Sigmoid"), "rR");
  EXPECT_EQ(marksOf(marked, "Tanh"), "kk");
  expectSameBits(marked.outcome(), marking({}).outcome());

  expectRefused(marked.recomputing(RecomputationType::Standard), "autoRecomputation must be None");
  expectRefused(marking(Network::marked(RecomputeType::Recomputed)), "2 (Recompute), but is 3");
  expectRefused(marking({{popart::sRecomputeOutputAttribute, 0.5}}), "must be an integer");

  marked.batches = 3;
  expectRefused(marked.pipelined(2, VirtualGraphMode::Auto), "needs explicitRecomputation");
  marked.options.explicitRecomputation = true;
  EXPECT_THAT(
      opsOfType(marked, "Sigmoid", [](const auto& settings) { return settings.recomputeType; }),
      testing::ElementsAre(RecomputeType::Recompute, RecomputeType::Recomputed));
}

TEST(Recomputation, PlannedMemoryFalls) {
  constexpr std::int64_t activation = 256 * 8 * sizeof(float);
  const Trial plain = chain(64, 0, 256);
  EXPECT_GE(plain.plannedBytes(), 64 * activation);
  // Eight segments of eight, and a few tensors in flight.
  EXPECT_LE(plain.recomputing(RecomputationType::Standard).plannedBytes(), 20 * activation);
  EXPECT_LE(chain(64, 8, 256).recomputing(RecomputationType::RecomputeAll).plannedBytes(),
            20 * activation);
}

TEST(Recomputation, StandardCutsWhereTensorsAreSmall) {
  Trial trial{Network(64, 4)};
  Network& net = trial.network;
  std::string x = "x";
  for (int block = 0; block < 6; ++block) {
    const std::string wide = net.node("Sigmoid", {net.node("MatMul", {x, net.weight({4, 64})})});
    x = net.node("Tanh", {net.node("MatMul", {wide, net.weight({64, 4})})});
  }
  net.classify(x);
  trial.options.autoRecomputation = RecomputationType::Standard;
  EXPECT_EQ(marksOf(trial, "Sigmoid"), "rrrrrrRRRRRR");
  // One wide result and its gradient are in flight, where a plain run holds all six.
  EXPECT_LT(trial.plannedBytes(), 4 * 64 * 64 * sizeof(float));
}

}  // namespace
}  // namespace abele::test
