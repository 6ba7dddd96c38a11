#include <cmath>

#include "popart/system/trial.hpp"

namespace abele::test {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<double>;

/// A layer on each of these virtual graphs, in stages of their own.
Trial layersOn(const std::vector<std::int64_t>& virtualGraphs, std::int64_t rows = 4) {
  Trial trial{Network(rows)};
  std::string x = "x";
  for (std::int64_t stage = 0; stage < std::ssize(virtualGraphs); ++stage) {
    trial.network.placeOn(virtualGraphs[stage], stage);
    x = trial.network.dense(x);
  }
  trial.network.classify(x);
  trial.batches = 7;
  return trial;
}

std::vector<std::int64_t> stagesOf(const Trial& trial, const std::string& type) {
  return opsOfType(trial, type, [](const auto& settings) { return *settings.pipelineStage; });
}

TEST(Pipeline, WithAccumulationEqualsThePlainRun) {
  Trial plain{.batches = 2};
  Network& net = plain.accumulating(6).network;
  net.placeOn(0);
  const std::string first = net.dropout(net.batchNorm(net.dense("x")));
  const std::string view = net.shuffled(first);
  net.placeOn(1);
  const std::string second = net.dropout(net.dense(net.checkpoint(net.product(view))));
  net.placeOn(2);
  // `first` and the input both skip a stage, and the labels are first used here.
  const std::string third = net.batchNorm(net.dropout(net.node("Mul", {first, second})));
  net.classify(net.dense(net.node("Add", {third, "x"})));
  for (const std::string& id : {first, first + "/1", view, second + "/1", third}) plain.anchor(id);
  plain.anchor("x").anchor("labels").anchor("w0").anchor("Gradient___x").anchor("Gradient___w0");
  plain.anchor(net.loss, {"Sum"}).anchor(second, {"Final"});

  const Arrays expected = plain.outcome();
  for (const RecomputationType mode :
       {RecomputationType::None, RecomputationType::Standard, RecomputationType::NormOnly,
        RecomputationType::Pipeline, RecomputationType::RecomputeAll}) {
    SCOPED_TRACE(static_cast<int>(mode));
    expectSameBits(plain.pipelined(3).recomputing(mode).outcome(), expected);
  }
}

TEST(Pipeline, StagesOfOneVirtualGraphShareAWeight) {
  Trial plain;
  Network& net = plain.accumulating(5).network;
  const std::string tied = net.weight({6, 6});
  net.placeOn(0, 0);
  const std::string embedded = net.node("MatMul", {"x", tied});
  net.placeOn(1, 1);
  const std::string hidden = net.dense(embedded);
  net.placeOn(0, 2);
  net.classify(net.node("Gemm", {hidden, tied}, {{"transB", 1}}));
  plain.optimizer = popart::SGD({{"defaultMomentum", {0.5F, true}}},
                                {popart::ClipNormSettings::clipAllWeights(0.1F)});
  expectSameBits(plain.pipelined(2).outcome(), plain.outcome());
}

TEST(Pipeline, InferenceEqualsThePlainRun) {
  Trial plain{.batches = 3};
  Network& net = plain.network;
  std::string x = "x";
  for (std::int64_t stage = 0; stage < 3; ++stage) {
    net.placeOn(stage);
    x = net.node("Add", {net.dropout(net.dense(x)), "x"});
    plain.anchor(x);
  }
  expectSameBits(plain.pipelined(3).outcome(), plain.outcome());
  plain.batches = 2;
  expectRefused(plain.pipelined(3), "at least 3 micro-batches, but batchesPerStep is 2");
}

/// Stage s computes tanh(x * w[s]) of one number, and the last stage's result is the loss.
struct StaleModel {
  Numbers weights;
  double learningRate;
  bool recomputes;

  /// Runs the micro-batches one after another, with each weight's history, and gives the losses.
  Numbers run(const Numbers& inputs) {
    const std::int64_t stages = std::ssize(weights);
    // history[s][k] is weight s after k updates.
    std::vector<Numbers> history;
    for (const double weight : weights) history.push_back({weight});
    Numbers losses;
    for (std::int64_t m = 0; m < std::ssize(inputs); ++m) {
      Numbers x{inputs[m]};
      for (std::int64_t s = 0; s < stages; ++s) {
        const std::int64_t updatesSeen = std::max<std::int64_t>(m - 2 * (stages - 1 - s), 0);
        x.push_back(std::tanh(x[s] * history[s][updatesSeen]));
      }
      losses.push_back(x.back());
      double gradient = 1;
      for (std::int64_t s = stages - 1; s >= 0; --s) {
        const double current = weights[s];
        const double y = recomputes ? std::tanh(x[s] * current) : x[s + 1];
        gradient *= 1 - y * y;
        history[s].push_back(weights[s] -= learningRate * gradient * x[s]);
        gradient *= current;
      }
    }
    return losses;
  }
};

TEST(Pipeline, WithoutAccumulationFollowsTheStaleWeightSchedule) {
  for (const std::int64_t stages : {2, 3, 4}) {
    for (const bool recomputes : {false, true}) {
      Trial trial{.network = Network(1, 1, DataType::DOUBLE), .batches = 9};
      Network& net = trial.network;
      StaleModel model{{}, 0.25, recomputes};
      net.loss = "x";
      for (std::int64_t s = 0; s < stages; ++s) {
        net.placeOn(s);
        model.weights.push_back(1.5 - 0.25 * s);
        const std::string weight = net.initializer(Array::of<double>({1, 1}, {model.weights[s]}));
        // Gemm reads a view of the weight, which must be as current as the weight itself.
        net.loss = net.node("Tanh", {net.node("Gemm", {net.loss, weight}, {{"transB", 1}})});
      }
      trial.optimizer = popart::ConstSGD(0.25F);
      if (recomputes) trial.options.autoRecomputation = RecomputationType::Pipeline;
      const Arrays actual = trial.anchor(net.loss).anchor("w0").pipelined(stages).outcome();

      const Numbers inputs = trial.inputs().at("x").toVector<double>();
      model.run(inputs);
      EXPECT_THAT(actual.at(net.loss).toVector<double>(),
                  testing::Pointwise(testing::DoubleNear(1e-12), model.run(inputs)));
      for (std::int64_t s = 0; s < stages; ++s) {
        EXPECT_NEAR(actual.at("w" + std::to_string(s)).toVector<double>().back(), model.weights[s],
                    1e-12);
      }
    }
  }
}

TEST(Pipeline, StagesAreMergedAndMirrored) {
  const Trial trial = layersOn({0, 0, 2, 0}).pipelined(3);
  EXPECT_THAT(stagesOf(trial, "Tanh"), ElementsAre(0, 0, 1, 2));
  // Four products forward, and two for each layer backward, less the input's gradient.
  EXPECT_THAT(stagesOf(trial, "BatchedMatMul"), ElementsAre(0, 0, 1, 2, 2, 2, 3, 3, 4, 4, 4));
}

TEST(Pipeline, StashesHoldWhatIsInFlight) {
  const auto stashedActivations = [](std::int64_t microBatches, RecomputationType mode) {
    Trial trial{Network(256, 64)};
    Network& net = trial.accumulating(microBatches).network;
    net.placeOn(0);
    const std::string x = net.dense(net.dense(net.dense(net.dense("x"))));
    net.placeOn(1);
    net.classify(x);
    const auto session = prepared(trial.pipelined(2).recomputing(mode).session());
    return session->getMemorySummary().persistentBytes / (256 * 64 * 4.0);
  };
  // Rings of three, and each end of the two copies between the stages. A weight would add 0.25.
  EXPECT_NEAR(stashedActivations(3, RecomputationType::None), 5 * 3 + 4, 0.1);
  EXPECT_NEAR(stashedActivations(1000, RecomputationType::None), 5 * 3 + 4, 0.1);
  EXPECT_NEAR(stashedActivations(3, RecomputationType::Pipeline), 3 + 4, 0.1);
}

TEST(Pipeline, AutomaticPlacementBalancesCost) {
  Trial trial{.network = Network(16, 64), .batches = 5};
  Network& net = trial.network;
  std::string x = net.node("MatMul", {net.node("MatMul", {net.dense("x"), net.weight({64, 512})}),
                                      net.weight({512, 64})});
  for (int layer = 0; layer < 7; ++layer) x = net.product(x);
  net.classify(x);
  // The two wide products cost eight times as much as each of the others.
  const std::vector<std::int64_t> stages =
      stagesOf(trial.pipelined(3, VirtualGraphMode::Auto), "BatchedMatMul");
  EXPECT_THAT(std::vector(stages.begin(), stages.begin() + 10),
              ElementsAre(0, 0, 1, 2, 2, 2, 2, 2, 2, 2));
}

TEST(Pipeline, VirtualGraphsAloneChangeNoResult) {
  const Trial plain = layersOn({1, 0, 1});
  Trial placed = plain;
  placed.ipus = 2;
  for (const VirtualGraphMode mode : {VirtualGraphMode::Manual, VirtualGraphMode::Auto}) {
    placed.options.virtualGraphMode = mode;
    expectSameBits(placed.outcome(), plain.outcome());
  }
}

TEST(Pipeline, ImpossibleOptionsAreRefused) {
  Trial trial = layersOn({0, 1});
  expectRefused(trial.pipelined(2, VirtualGraphMode::Off),
                "set virtualGraphMode to Manual or Auto");
  expectRefused(trial.pipelined(1), "more than 1 IPU");
  expectRefused(layersOn({0, 2}).pipelined(2),
                "is on virtual graph 2, but each replica has only 2");
  expectRefused(trial.pipelined(6, VirtualGraphMode::Auto), "at most 5 virtual graphs");
  expectRefused(trial.pipelined(2).accumulating(2), "3 micro-batches, but accumulationFactor is 2");
  expectRefused(trial.pipelined(2).anchor("x", {"EveryN", 7}), "anchor 'x' is EveryN");
  trial.optimizer = popart::ConstSGD(1, 0, 1, {popart::ClipNormSettings::clipAllWeights(1)});
  expectRefused(trial.pipelined(2), "or set enableGradientAccumulation");
  trial.batches = 2;
  expectRefused(trial.pipelined(2), "3 micro-batches, but batchesPerStep is 2");
}

TEST(Pipeline, ImpossiblePlacementsAreRefused) {
  const auto placed = [](const Attributes& first, const Attributes& second, bool tied = false) {
    Trial trial{.batches = 5};
    Network& net = trial.network;
    net.marks = first;
    const std::string x = net.product("x");
    net.marks = second;
    net.classify(tied ? net.node("MatMul", {x, "w0"}) : x);
    return trial.pipelined(2);
  };
  const auto on = [](std::int64_t virtualGraph, std::int64_t stage = -1) {
    Attributes marks{{popart::sVirtualGraphAttribute, virtualGraph}};
    if (stage >= 0) marks[popart::sPipelineStageAttribute] = stage;
    return marks;
  };
  expectRefused(placed(on(0), {}), "has no virtual graph");
  expectRefused(placed(on(0), on(-1)), "not negative");
  expectRefused(placed(on(0), on(1), true), "weight 'w0' is used on virtual graph 0");
  expectRefused(placed(on(0, 0), on(1)), "give one to every node, or to none");
  expectRefused(placed(on(0, 0), on(1, 0)), "keep a stage on one");
  expectRefused(placed(on(1), on(0)), "in the later stage 1");

  Trial remote = placed(on(0), on(1));
  for (const std::int64_t virtualGraph : {0, 1}) {
    Attributes attributes = on(virtualGraph);
    attributes["bufferid"] = 3;
    remote.network.small.node("ai.graphcore:RemoteStore", {"x"}, {}, attributes);
  }
  expectRefused(remote, "share remote buffer 3");
}

}  // namespace
}  // namespace abele::test
