// Draws small graphs and options, and compares each with its run without a pipeline or
// recomputation.

#include "popart/system/trial.hpp"

namespace abele::test {
namespace {

/// Each node reads earlier results, and is in their latest stage or the next. So branches run side
/// by side, results skip stages, and the order of the nodes is not that of the stages.
class RandomGraph {
 public:
  RandomGraph(Random& random, Trial& trial, std::int64_t stages, std::int64_t virtualGraphs)
      : random_(random), net_(trial.network), stages_(stages), virtualGraphs_(virtualGraphs) {
    for (std::int64_t left = random.between(6, 14); left > 0; --left) {
      const Result a = random.chance(0.7) ? results_.back() : random.oneOf(results_);
      const Result b = random.oneOf(results_);
      const bool joins = random.chance(0.3);
      const std::int64_t stage = enter(std::max(a.stage, joins ? b.stage : 0) + random.chance(0.4));
      results_.push_back({joins ? join(a.name, b.name) : layer(a.name), stage});
      if (random.chance(0.2)) trial.anchor(results_.back().name, anchorType());
    }
    enter(stages);
    Names all;
    for (const Result& result : results_) {
      if (&result == &results_.back() || random.chance(0.3)) all.push_back(result.name);
    }
    net_.classify(net_.dense(net_.node("Sum", all)));
    trial.anchor(net_.loss).anchor(popart::getGradId(random.oneOf(all)), anchorType());
  }

 private:
  struct Result {
    std::string name;
    std::int64_t stage;
  };

  std::int64_t enter(std::int64_t stage) {
    stage = std::min(stage, stages_ - 1);
    net_.placeOn(stage % virtualGraphs_, stage);
    return stage;
  }

  popart::AnchorReturnType anchorType() { return {random_.oneOf(Names{"All", "Final", "Sum"})}; }

  std::string layer(const std::string& x) {
    switch (random_.below(8)) {
      case 0: return net_.dropout(x);
      case 1: return net_.batchNorm(x);
      case 2: return net_.node("LayerNormalization", {x, net_.weight({6})});
      case 3: return net_.checkpoint(x);
      case 4: return net_.shuffled(x);
      case 5: return net_.node(random_.oneOf(Names{"Relu", "Sigmoid", "Softmax"}), {x});
      default: return net_.dense(x);
    }
  }

  std::string join(const std::string& a, const std::string& b) {
    if (random_.chance(0.7)) return net_.node(random_.chance(0.5) ? "Add" : "Mul", {a, b});
    return net_.node("MatMul", {net_.node("Concat", {a, b}, {{"axis", 1}}), net_.weight({12, 6})});
  }

  Random& random_;
  Network& net_;
  std::int64_t stages_;
  std::int64_t virtualGraphs_;
  std::vector<Result> results_{{"x", 0}};
};

TEST(TrainingSystem, RandomCombinationsEqualThePlainRun) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const std::int64_t stages = random.between(2, 4);
    const std::int64_t virtualGraphs = random.between(2, stages);
    Trial plain;
    const RandomGraph graph(random, plain, stages, virtualGraphs);

    const bool pipelines = random.chance(0.75);
    const bool accumulates = random.chance(0.7);
    const std::int64_t depth = 2 * stages - 1 + random.below(3);
    plain.batches = accumulates ? random.between(1, 2) : depth;
    if (accumulates) plain.accumulating(depth);
    // Stale weights make no difference if they stand still. Momentum still sums the gradients.
    const float learningRate = pipelines && !accumulates ? 0 : 0.01F;
    plain.optimizer = popart::SGD({{"defaultLearningRate", {learningRate, false}},
                                   {"defaultMomentum", {0.5F, true}},
                                   {"lossScaling", {4.0F, false}}});
    if ((accumulates || !pipelines) && random.chance(0.3)) {
      plain.options.mixedPrecision = DataType::FLOAT16;
      plain.options.automaticLossScalingSettings.enabled = true;
    }
    if (random.chance(0.3)) {
      plain.options.enableReplicatedGraphs = true;
      plain.options.replicatedGraphCount = plain.ipus = 2;
    }

    Trial trial = plain.recomputing(static_cast<RecomputationType>(random.below(5)));
    if (pipelines) {
      trial = trial.pipelined(
          virtualGraphs, random.chance(0.7) ? VirtualGraphMode::Manual : VirtualGraphMode::Auto);
    }
    expectSameBits(trial.outcome(), plain.outcome());
  }
}

}  // namespace
}  // namespace abele::test
