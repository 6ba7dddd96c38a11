// Each optimizer against its formulas, written out in double for one number at a time.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "popart/adam.hpp"
#include "popart/adaptive.hpp"
#include "popart/sgd.hpp"
#include "support/small_model.hpp"

namespace abele::test {
namespace {

using namespace popart;
using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;
using Numbers = std::vector<double>;

const Numbers start{1, -2, 0.5};
const std::vector<Numbers> gradients{{0.5, -1, 2}, {1, 3, -0.25}, {-2, 0.5, 0.125}, {1, 1, -1}};

/// The loss is w . x + b . x, so both weights have the gradient x.
std::unique_ptr<TrainingSession> linearSession(const Optimizer& optimizer,
                                               const SessionOptions& options = {}) {
  SmallModel small;
  small.input("x", DataType::FLOAT, {3})
      .initializer("w", Array::of({3}, start).as(DataType::FLOAT))
      .initializer("b", Array::of({3}, start).as(DataType::FLOAT))
      .node("Add", {"w", "b"}, {"both"})
      .node("MatMul", {"both", "x"}, {"loss"});
  return prepared(
      TrainingSession::createFromOnnxModel(small.model, {}, "loss", optimizer, cpu(), {}, options));
}

void step(Session& session, const Numbers& gradient) {
  run(session, {{"x", Array::of({std::ssize(gradient)}, gradient).as(DataType::FLOAT)}});
}

void expectWeight(const Session& session, const std::string& id, const Numbers& expected) {
  EXPECT_THAT(weightsOf(session).at(id).toVector<double>(), Pointwise(DoubleNear(2e-5), expected))
      << id;
}

struct State {
  double w;
  double a1 = 0;
  double a2 = 0;
  double a3 = 0;
  int t = 0;
};

void expectFollows(const Optimizer& optimizer, const std::function<void(State&, double g)>& rule) {
  const auto session = linearSession(optimizer);
  std::vector<State> states{{start[0]}, {start[1]}, {start[2]}};
  for (const Numbers& gradient : gradients) {
    step(*session, gradient);
    Numbers expected;
    for (State& state : states) {
      ++state.t;
      rule(state, gradient[expected.size()]);
      expected.push_back(state.w);
    }
    expectWeight(*session, "w", expected);
  }
}

constexpr double lr = 0.125;
constexpr double wd = 0.25;

OptimizerParameters with(bool isConst, const std::map<std::string, float>& values) {
  OptimizerParameters parameters{{"defaultLearningRate", {lr, isConst}},
                                 {"defaultWeightDecay", {wd, isConst}},
                                 {"lossScaling", {8, isConst}}};
  for (const auto& [key, value] : values) parameters[key] = {value, isConst};
  return parameters;
}

TEST(Optimizers, SgdInAllItsForms) {
  for (const bool isConst : {true, false}) {
    expectFollows(SGD(with(isConst, {{"defaultDampening", 0.5}})),
                  [](State& s, double g) { s.w -= lr * 0.5 * (g + wd * s.w); });
    for (const auto layout :
         {SGDAccumulatorAndMomentum::Combined, SGDAccumulatorAndMomentum::Separate}) {
      expectFollows(SGD(with(isConst, {{"defaultMomentum", 0.75},
                                       {"defaultDampening", 0.5},
                                       {"defaultVelocityScaling", 4}}),
                        {}, layout),
                    [](State& s, double g) {
                      s.a1 = 0.75 * s.a1 + 0.5 * (g + wd * s.w);
                      s.w -= lr * s.a1;
                    });
      expectFollows(SGD(with(isConst, {{"defaultMomentum", 0.75}, {"nesterov", 1}}), {}, layout),
                    [](State& s, double g) {
                      s.a1 = 0.75 * s.a1 + g + wd * s.w;
                      s.w -= lr * (g + wd * s.w + 0.75 * s.a1);
                    });
    }
  }
}

TEST(Optimizers, AdamInAllItsForms) {
  const auto values =
      with(false, {{"defaultBeta1", 0.5}, {"defaultBeta2", 0.75}, {"defaultEps", 0.0625}});
  for (const AdamMode mode : {AdamMode::Adam, AdamMode::AdamNoBias, AdamMode::AdaMax}) {
    for (const WeightDecayMode decay :
         {WeightDecayMode::Decay, WeightDecayMode::L2Regularization}) {
      expectFollows(Adam(values, mode, decay), [=](State& s, double g) {
        const bool decoupled = decay == WeightDecayMode::Decay;
        if (!decoupled) g += wd * s.w;
        s.a1 = (s.a1 + g) / 2;
        s.a2 =
            mode == AdamMode::AdaMax ? std::max(0.75 * s.a2, std::abs(g)) : 0.75 * s.a2 + g * g / 4;
        const auto corrected = [&](double moment, double beta) {
          return mode == AdamMode::AdamNoBias ? moment : moment / (1 - std::pow(beta, s.t));
        };
        const double size = mode == AdamMode::AdaMax ? s.a2 : std::sqrt(corrected(s.a2, 0.75));
        s.w -= lr * (corrected(s.a1, 0.5) / (size + 0.0625) + (decoupled ? wd * s.w : 0));
      });
    }
  }
}

TEST(Optimizers, ScaledAdamKeepsTheLossScaleInItsStateAlone) {
  constexpr DataType f = DataType::FLOAT;
  const auto trained = [](bool scaled) {
    const auto session =
        linearSession(Adam(lr, wd, 0.5, 0.75, 0.0625, 8, AdamMode::Adam,
                           WeightDecayMode::L2Regularization, f, f, f, {}, scaled));
    for (const Numbers& gradient : gradients) step(*session, gradient);
    return weightsOf(*session);
  };
  const Arrays plain = trained(false);
  const Arrays scaled = trained(true);
  for (const auto& [id, factor] :
       std::map<std::string, double>{{"w", 1}, {"Accl1___w", 8}, {"Accl2___w", 64}}) {
    Numbers expected = plain.at(id).toVector<double>();
    for (double& value : expected) value *= factor;
    EXPECT_EQ(scaled.at(id).toVector<double>(), expected) << id;
  }
}

TEST(Optimizers, AHalfWeightIsUpdatedInFloatAndHasStateOfTheAskedType) {
  SmallModel small;
  small.input("x", DataType::FLOAT16, {3})
      .initializer("w", Array::of({3}, start).as(DataType::FLOAT16))
      .node("MatMul", {"w", "x"}, {"loss"});
  // In FLOAT16, the square of this gradient and this eps are both 0.
  Adam adam({}, AdamMode::Adam, WeightDecayMode::Decay, DataType::UNDEFINED, DataType::UNDEFINED);
  adam.insertSpecific("w", lr, 0, 0.5, 0.75, 1e-9, 10);
  const auto session =
      prepared(TrainingSession::createFromOnnxModel(small.model, {}, "loss", adam, cpu()));
  run(*session, {{"x", Array::of<double>({3}, {1e-4, -1e-4, 0}).as(DataType::FLOAT16)}});
  expectWeight(*session, "w", {1 - lr, -2 + lr, 0.5});
  EXPECT_EQ(weightsOf(*session).at("Accl1___w").type(), DataType::FLOAT16);
  EXPECT_EQ(weightsOf(*session).at("Accl2___w").type(), DataType::FLOAT);
}

TEST(Optimizers, LambStepsByAShareOfTheWeightsNorm) {
  // The first step of Adam is the gradient's sign, whose norm is sqrt 3. The weights' is sqrt 5.25.
  for (const double limit : {10.0, 1.0}) {
    const auto session = linearSession(Adam(
        with(true, {{"defaultWeightDecay", 0}, {"defaultMaxWeightNorm", limit}}), AdamMode::Lamb));
    step(*session, gradients[0]);
    const double size = lr * std::min(std::sqrt(5.25), limit) / std::sqrt(3);
    expectWeight(*session, "w", {1 - size, -2 + size, 0.5 - size});
  }
}

TEST(Optimizers, AdaptiveInAllItsForms) {
  using enum AdaptiveMode;
  constexpr double eps = 0.0625;
  const auto values =
      with(false, {{"defaultAlpha", 0.75}, {"defaultMomentum", 0.5}, {"defaultEps", eps}});
  for (const AdaptiveMode mode : {AdaGrad, RMSProp, CenteredRMSProp, AdaDelta}) {
    expectFollows(Adaptive(values, mode), [=](State& s, double g) {
      s.a1 = mode == AdaGrad ? s.a1 + g * g : 0.75 * s.a1 + g * g / 4;
      if (mode == CenteredRMSProp) s.a2 = 0.75 * s.a2 + g / 4;
      double u = g / (std::sqrt(s.a1 - s.a2 * s.a2) + eps);
      if (mode == AdaDelta) {
        u = g * std::sqrt((s.a2 + eps) / (s.a1 + eps));
        s.a2 = 0.75 * s.a2 + u * u / 4;
      }
      s.a3 = s.a3 / 2 + u;
      s.w -= lr * (s.a3 + wd * s.w);
    });
  }
  constexpr DataType f = DataType::FLOAT;
  expectFollows(Adaptive(values, RMSProp, WeightDecayMode::L2Regularization, f, f, f, f, true),
                [](State& s, double g) {
                  g += wd * s.w;
                  s.a1 = 0.75 * (s.t == 1 ? 1 : s.a1) + g * g / 4;
                  s.a3 = s.a3 / 2 + lr * g / std::sqrt(s.a1 + eps);
                  s.w -= s.a3;
                });
}

TEST(Optimizers, ValuesChangeByWeightAndBetweenRuns) {
  const auto withRates = [](float usual, float special) {
    SGD sgd({{"defaultLearningRate", {usual, false}}});
    sgd.insertSpecific("b", {{"learningRate", {special, false}}});
    return sgd;
  };
  const auto session = linearSession(withRates(1, 0));
  step(*session, {1, 1, 1});
  const SGD next = withRates(2, 0.5);
  session->updateOptimizerFromHost(&next);
  step(*session, {1, 1, 1});
  expectWeight(*session, "w", {-2, -5, -2.5});
  expectWeight(*session, "b", {0.5, -2.5, 0});

  const ConstSGD other(1);
  EXPECT_THAT([&] { session->updateOptimizerFromHost(&other); },
              ThrowsMessage<Error>(HasSubstr("same weights")));
}

TEST(Optimizers, ClippingLimitsTheJointNorm) {
  const auto both =
      linearSession(ConstSGD(1, 0, 1, {ClipNormSettings::clipAllWeights(std::sqrt(2.0F))}));
  step(*both, {3, 4, 0});
  expectWeight(*both, "b", {0.4, -2.8, 0.5});

  const auto one = linearSession(ConstSGD(1, 0, 1, {ClipNormSettings::clipWeights({"w"}, 1)}));
  step(*one, {3, 4, 0});
  step(*one, {0, 0, 0.5});
  expectWeight(*one, "w", {0.4, -2.8, 0});
  expectWeight(*one, "b", {-2, -6, 0});
}

TEST(Optimizers, AccumulationSumsOrAveragesMicroBatches) {
  SessionOptions options;
  options.enableGradientAccumulation = true;
  options.accumulationFactor = 2;
  for (const double share : {1.0, 0.5}) {
    options.accumulationAndReplicationReductionType =
        share == 1 ? ReductionType::Sum : ReductionType::Mean;
    const auto session = linearSession(ConstSGD(1), options);
    step(*session, {1, 2, 3, 1, 2, 3});
    step(*session, {1, 0, 0, 1, 0, 0});
    expectWeight(*session, "w", {1 - 4 * share, -2 - 4 * share, 0.5 - 6 * share});
  }
}

TEST(Optimizers, ASavedModelGoesOnWhereItStood) {
  const Adam adam(with(true, {}));
  const auto first = linearSession(adam);
  step(*first, gradients[0]);
  const auto second = prepared(TrainingSession::createFromOnnxModel(
      first->getModel(true).serialize(), {}, "loss", adam, cpu()));
  step(*first, gradients[1]);
  step(*second, gradients[1]);
  EXPECT_EQ(weightsOf(*second).at("w").toVector<float>(),
            weightsOf(*first).at("w").toVector<float>());
  EXPECT_EQ(weightsOf(*second).at("Step___w").toVector<float>(), std::vector{2.0F});
}

TEST(Optimizers, WrongValuesAreNamed) {
  EXPECT_THAT([] { SGD({{"learningRate", {1, true}}}); },
              ThrowsMessage<Error>(HasSubstr("defaultLearningRate")));
  EXPECT_THAT([] { ConstSGD(0); }, ThrowsMessage<Error>(HasSubstr("const 0")));
  EXPECT_THAT([] { ConstSGD(1, -1); },
              ThrowsMessage<Error>(HasSubstr("weightDecay must be finite and not negative")));
  EXPECT_THAT([] { ConstSGD(1).validReplacement(ConstSGD(2)); },
              ThrowsMessage<Error>(HasSubstr("learningRate is const")));
  EXPECT_THAT([] { linearSession(SGD({{"nesterov", {1, true}}})); },
              ThrowsMessage<Error>(HasSubstr("needs a momentum")));
}

}  // namespace
}  // namespace abele::test
