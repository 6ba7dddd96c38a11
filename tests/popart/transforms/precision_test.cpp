// Automatic loss scaling against a plain model of its rule, and mixed precision against float.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>
#include <tuple>

#include "graph/ir/op_lowering.hpp"
#include "popart/adam.hpp"
#include "popart/adaptive.hpp"
#include "popart/op/autolossscaleproxy.hpp"
#include "popart/op/histogram.hpp"
#include "popart/sgd.hpp"
#include "popart/util.hpp"
#include "support/random.hpp"
#include "support/small_model.hpp"

namespace abele::test {
namespace {

using namespace popart;
using enum DataType;
using enum GradientTensorTrackingMethod;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;
using Numbers = std::vector<double>;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr float rate = 0x1p-10F;

double half(double value) { return static_cast<float>(Half(value)); }

/// y = x w in FLOAT16, and the loss is y . k in FLOAT. So dy = scale * k, and dw = x' dy.
OnnxModel linearModel() {
  SmallModel small;
  small.input("x", FLOAT16, {2, 2})
      .input("k", FLOAT, {2, 1})
      .initializer("w", Array::of<double>({2, 1}, {1, -1}).as(FLOAT16))
      .node("MatMul", {"x", "w"}, {"y"}, {{"__ipu_number", 0}})
      .node("Cast", {"y"}, {"wide"}, {{"to", 1}, {"__ipu_number", 1}})
      .node("Mul", {"wide", "k"}, {"terms"}, {{"__ipu_number", 1}})
      .node("ReduceSum", {"terms"}, {"loss"}, {{"keepdims", 0}, {"__ipu_number", 1}});
  return small.model;
}

SessionOptions scaling(GradientTensorTrackingMethod method = AllNonViewChangingGradientTensors) {
  SessionOptions options;
  options.automaticLossScalingSettings.enabled = true;
  options.automaticLossScalingSettings.gradientTensorTrackingMethod = method;
  if (method == GradientsOfUserSpecifiedTensors) {
    options.automaticLossScalingSettings.toTrackTensors = {"y"};
  }
  return options;
}

OptimizerParameters startingAt(float scale) {
  return {{"defaultLearningRate", {rate, true}}, {"lossScaling", {scale, false}}};
}

std::unique_ptr<TrainingSession> sessionOf(const OnnxModel& model, const Optimizer& optimizer,
                                           const SessionOptions& options) {
  const int ipus = static_cast<int>(options.getGlobalReplicationFactor()) * 2;
  return TrainingSession::createFromOnnxModel(
      model, DataFlow(1, {{"finalLossScale", AnchorReturnType("Final")}}), "loss", optimizer,
      DeviceManager::createDeviceManager().acquireAvailableDevice(ipus), {}, options);
}

/// Returns the scale that the step used.
double step(Session& session, const Numbers& x, const Numbers& k) {
  return run(session, {{"x", Array::of({std::ssize(x)}, x).as(FLOAT16)},
                       {"k", Array::of({std::ssize(k)}, k).as(FLOAT)}})
      .at("finalLossScale")
      .toVector<double>()[0];
}

struct PlainRule {
  AutomaticLossScalingSettings settings;
  double scale;
  Numbers w{1, -1};
  int updatesInPeriod = 0;
  int skipped = 0;

  void step(const Numbers& x, const Numbers& k) {
    std::array<double, 2> bins{};
    const auto count = [&](double g) {
      ++bins[std::abs(g) < 65504 * settings.binEdgeLocation ? 0 : 1];
    };
    Numbers total(2);
    for (std::size_t m = 0; m < k.size() / 2; ++m) {
      const Numbers dy{half(scale * k[2 * m]), half(scale * k[2 * m + 1])};
      for (std::size_t i = 0; i < 2; ++i) {
        const double dw = half(x[4 * m + i] * dy[0] + x[4 * m + 2 + i] * dy[1]);
        total[i] += dw;
        if (settings.gradientTensorTrackingMethod != ConvAndMatmulGradients) count(dy[i]);
        if (settings.gradientTensorTrackingMethod != GradientsOfUserSpecifiedTensors) count(dw);
      }
    }
    if (!std::isfinite(total[0] + total[1])) {
      scale /= 2;
      updatesInPeriod = 0;
      ++skipped;
      return;
    }
    for (std::size_t i = 0; i < 2; ++i) w[i] = half(w[i] - rate * total[i] / scale);
    if (++updatesInPeriod < settings.updatePeriod) return;
    updatesInPeriod = 0;
    const double t = settings.thresholdUpperCountProportion;
    scale *= bins[1] > bins[0] * t / (1 - t) ? 0.5 : 2;
  }
};

void expectFollowsTheRule(const SessionOptions& options) {
  const auto session = prepared(
      sessionOf(linearModel(), SGD(startingAt(256), {}, SGDAccumulatorAndMomentum::Separate, FLOAT),
                options));
  PlainRule rule{options.automaticLossScalingSettings, 256};
  Random random(1);
  const std::int64_t microBatches =
      options.getAccumulationFactor() * options.getGlobalReplicationFactor();
  const auto powers = [&](std::int64_t count, int least, int most) {
    Numbers values(count * microBatches);
    for (double& value : values) {
      value =
          std::ldexp(random.chance(0.5) ? 1 : -1, static_cast<int>(random.between(least, most)));
    }
    return values;
  };
  for (int i = 1; i <= 60; ++i) {
    const Numbers x = powers(4, -3, 1);
    Numbers k = powers(2, -2, 1);
    if (i % 17 == 0) k.back() = 1024;  // An overflow, in the last micro-batch alone.
    ASSERT_EQ(step(*session, x, k), rule.scale) << "step " << i;
    rule.step(x, k);
    ASSERT_THAT(weightsOf(*session).at("w").toVector<double>(),
                Pointwise(DoubleNear(2e-3), rule.w));
  }
  EXPECT_GE(rule.skipped, 3);
}

SessionOptions accumulating(SessionOptions options, std::int64_t factor) {
  options.enableGradientAccumulation = factor > 1;
  options.accumulationFactor = factor;
  return options;
}

TEST(LossScaling, FollowsTheRuleWithEachMethod) {
  for (const auto method : {AllNonViewChangingGradientTensors, ConvAndMatmulGradients,
                            GradientsOfUserSpecifiedTensors}) {
    for (const int factor : {1, 3}) {
      SessionOptions options = accumulating(scaling(method), factor);
      expectFollowsTheRule(options);
      options.automaticLossScalingSettings.updatePeriod = 3;
      options.automaticLossScalingSettings.binEdgeLocation = 0.03125F;
      options.automaticLossScalingSettings.thresholdUpperCountProportion = 0.3F;
      expectFollowsTheRule(options);
    }
  }
}

TEST(LossScaling, FollowsTheRuleInReplicasAndPipelines) {
  for (const auto& [factor, replicas, pipelined] :
       {std::tuple(1, 2, false), std::tuple(2, 3, false), std::tuple(3, 1, true),
        std::tuple(4, 2, true)}) {
    SCOPED_TRACE(factor);
    SessionOptions options = accumulating(scaling(), factor);
    options.enableReplicatedGraphs = replicas > 1;
    options.replicatedGraphCount = replicas;
    options.enablePipelining = pipelined;
    options.virtualGraphMode = VirtualGraphMode::Manual;
    expectFollowsTheRule(options);
    options.automaticLossScalingSettings =
        scaling(GradientsOfUserSpecifiedTensors).automaticLossScalingSettings;
    options.automaticLossScalingSettings.thresholdUpperCountProportion = 0.3F;
    options.autoRecomputation =
        pipelined ? RecomputationType::Pipeline : RecomputationType::RecomputeAll;
    expectFollowsTheRule(options);
  }
}

TEST(LossScaling, ASkippedStepChangesNothingButTheScale) {
  OptimizerParameters withMomentum = startingAt(4);
  withMomentum["defaultMomentum"] = {0.5, true};
  const SGD sgd(withMomentum);
  const Adam adam(startingAt(4));
  const Adaptive adaptive(withMomentum, AdaptiveMode::AdaDelta);
  for (const Optimizer* optimizer : std::array<const Optimizer*, 3>{&sgd, &adam, &adaptive}) {
    const Numbers x{1, 2, 3, 4, 1, 2, 3, 4};
    const auto skipping =
        prepared(sessionOf(linearModel(), *optimizer, accumulating(scaling(), 2)));
    const auto steady = prepared(sessionOf(linearModel(), *optimizer, accumulating(scaling(), 2)));
    for (Session* session : {skipping.get(), steady.get()}) step(*session, x, {1, 2, 3, 4});
    EXPECT_EQ(step(*skipping, x, {1, infinity, 3, 4}), 8);
    EXPECT_EQ(step(*skipping, x, {4, 3, 2, 1}), 4);
    step(*steady, x, {4, 3, 2, 1});

    Arrays expected = weightsOf(*steady);
    expected.erase("lossScaleUpdateFactor");
    EXPECT_GT(expected.size(), 1);
    for (const auto& [id, value] : expected) {
      EXPECT_EQ(weightsOf(*skipping).at(id).toVector<double>(), value.toVector<double>()) << id;
    }
  }
}

TEST(LossScaling, TheFactorIsSavedAndShared) {
  SessionOptions options = scaling();
  options.automaticLossScalingSettings.updatePeriod = 2;
  const SGD sgd(startingAt(3));
  const auto first = prepared(sessionOf(linearModel(), sgd, options));
  const auto next = [](Session& session) { return step(session, {1, 0, 0, 1}, {1, 1}); };
  for (const double scale : {3, 3, 6}) EXPECT_EQ(next(*first), scale);

  const auto resumed = prepared(sessionOf(first->getModel(true), sgd, options));
  const auto sharing = sessionOf(linearModel(), sgd, options);
  sharing->shareWeightsWith(*first);
  sharing->prepareDevice();
  for (const double scale : {6, 12}) {
    EXPECT_EQ(next(*resumed), scale);
    EXPECT_EQ(next(*sharing), scale);
  }
  const SGD larger(startingAt(5));
  first->updateOptimizerFromHost(&larger);
  EXPECT_EQ(next(*first), 20);
}

TEST(LossScaling, TheScaleStaysWhereTheLossCanHoldIt) {
  OnnxModel halfLoss = linearModel();
  halfLoss.graph.nodes.back().outputs = {"sum"};
  halfLoss.graph.nodes.push_back({"Cast", {"sum"}, {"loss"}, {{"to", 10}}});
  const auto settle = [](const OnnxModel& model, double k) {
    const auto session = prepared(sessionOf(model, SGD(startingAt(1)), scaling()));
    for (int i = 0; i < 200; ++i) step(*session, {1, 0, 0, 1}, {k, k});
    return Numbers{step(*session, {1, 0, 0, 1}, {k, k}), step(*session, {1, 0, 0, 1}, {k, k})};
  };
  EXPECT_THAT(settle(halfLoss, 0), ElementsAre(0x1p15, 0x1p15));
  EXPECT_THAT(settle(halfLoss, infinity), ElementsAre(0x1p-14, 0x1p-14));
  EXPECT_THAT(settle(linearModel(), 0), ElementsAre(0x1p60, 0x1p60));
  EXPECT_THAT(settle(linearModel(), infinity), ElementsAre(0x1p-60, 0x1p-60));
}

TEST(LossScaling, ProxiesLeaveOnlyTheirHistograms) {
  SessionOptions options = scaling(GradientsOfUserSpecifiedTensors);
  options.automaticLossScalingSettings.toTrackTensors = {"x", "w", "y"};
  const auto session = sessionOf(linearModel(), SGD(startingAt(1)), options);
  std::vector<TensorId> tracked;
  for (const auto& [id, op] : session->getIr().getMainGraphOps()) {
    EXPECT_FALSE(op->isConvertibleTo<AutoLossScaleProxyOp>());
    EXPECT_FALSE(op->isConvertibleTo<AutoLossScaleProxyGradOp>());
    if (const auto* histogram = dynamic_cast<const HistogramOp*>(op.get())) {
      tracked.push_back(op->inId(0));
      EXPECT_THAT(histogram->getLevels(), ElementsAre(8188));
    }
  }
  EXPECT_THAT(tracked, ElementsAre("Gradient___w", "Gradient___x", "Gradient___y"));
  EXPECT_THAT(session->getIr().getMainGraphTensors().getAllTensorIds(),
              testing::Each(testing::Not(HasSubstr("AlsProxy"))));
}

TEST(LossScaling, EachOptimizerHasItsInverseScale) {
  const auto inverseScales = [](const Optimizer& optimizer) {
    const auto session =
        TrainingSession::createFromOnnxModel(linearModel(), {}, "loss", optimizer, cpu());
    std::vector<TensorId> ids;
    for (const Tensor* tensor : getInverseLossScaleTensors(session->getIr().getMainGraph())) {
      ids.push_back(tensor->id);
    }
    return ids;
  };
  SGD momentum(startingAt(1));
  momentum.insertSpecific("w", {{"momentum", {0.5, false}}});
  EXPECT_THAT(inverseScales(momentum), ElementsAre("dampeningScaleFactor1___specific___w"));
  EXPECT_THAT(inverseScales(SGD(startingAt(1))), ElementsAre("scaledLearningRate0___default___"));
  EXPECT_THAT(inverseScales(Adam(startingAt(1))), ElementsAre("adamGradientScaling___default___"));
  EXPECT_THAT(inverseScales(ConstSGD(1)), ElementsAre());
}

TEST(LossScaling, ImpossibleRequestsSayWhatToChange) {
  const auto refuses = [](const Optimizer& optimizer, const SessionOptions& options,
                          const std::string& text) {
    EXPECT_THAT([&] { sessionOf(linearModel(), optimizer, options); },
                ThrowsMessage<Error>(HasSubstr(text)));
  };
  const auto refusesSettings = [&](AutomaticLossScalingSettings settings, const std::string& text) {
    SessionOptions options;
    settings.enabled = true;
    options.automaticLossScalingSettings = settings;
    refuses(SGD(startingAt(1)), options, text);
  };
  const auto listing = [](const std::vector<TensorId>& ids) {
    return AutomaticLossScalingSettings{
        .toTrackTensors = ids, .gradientTensorTrackingMethod = GradientsOfUserSpecifiedTensors};
  };
  refuses(ConstSGD(1), scaling(), "lossScaling is const");
  refuses(
      Adam(startingAt(1), AdamMode::Adam, WeightDecayMode::Decay, FLOAT, FLOAT, FLOAT, {}, true),
      scaling(), "scaledOptimizerState");
  SessionOptions pipelined = scaling();
  pipelined.enablePipelining = true;
  refuses(SGD(startingAt(1)), pipelined, "needs enableGradientAccumulation");
  refusesSettings({.toTrackTensors = {{"y"}}}, "toTrackTensors needs");
  refusesSettings(listing({}), "at least one tensor");
  refusesSettings(listing({"z"}), "'z', which is not in the model");
  refusesSettings(listing({"wide"}), "only FLOAT16");
  refusesSettings({.binEdgeLocation = 1.5F}, "binEdgeLocation must be in [0, 1]");
  refusesSettings({.thresholdUpperCountProportion = -1}, "thresholdUpperCountProportion");
  refusesSettings({.updatePeriod = 0}, "updatePeriod");

  SmallModel single;
  single.initializer("w", Array(FLOAT, {})).node("Mul", {"w", "w"}, {"loss"});
  EXPECT_THAT([&] { sessionOf(single.model, SGD(startingAt(1)), scaling()); },
              ThrowsMessage<Error>(HasSubstr("nothing to track")));
  EXPECT_THAT(
      [] {
        InferenceSession::createFromOnnxModel(linearModel(), DataFlow(1, {"y"}), cpu(), {},
                                              scaling());
      },
      ThrowsMessage<Error>(HasSubstr("is for training")));
}

TEST(Histogram, CountsEachBin) {
  for (const int absolute : {0, 1}) {
    SmallModel small;
    small.input("x", FLOAT16, {2, 4})
        .node("ai.graphcore:Histogram", {"x"}, {"bins"},
              {{"levels", Numbers{-1, 2, 5}}, {"absoluteOfInput", absolute}});
    const auto session =
        prepared(InferenceSession::createFromOnnxModel(small.model, DataFlow(1, {"bins"}), cpu()));
    const Array x = Array::of<double>({2, 4}, {-6, -3, -1, 0, 2, 5, infinity, std::nan("")});
    EXPECT_EQ(run(*session, {{"x", x.as(FLOAT16)}}).at("bins").toVector<double>(),
              absolute ? Numbers({0, 2, 2, 4}) : Numbers({2, 2, 1, 3}));
  }
}

/// A convolution, a norm and masked attention. One row of the mask hides everything.
OnnxModel maskedModel(Random& random) {
  const double lowest = std::numeric_limits<float>::lowest();
  SmallModel small;
  small.input("x", FLOAT, {1, 2, 6})
      .initializer("kernel", random.array(FLOAT, {2, 2, 3}))
      .initializer("bias", random.array(FLOAT, {2}))
      .initializer("gain", random.array(FLOAT, {4}))
      .constant("mask", Array::of<double>({2, 2}, {0, lowest, lowest, lowest}).as(FLOAT))
      .node("Conv", {"x", "kernel", "bias"}, {"features"})
      .node("Tanh", {"features"}, {"active"})
      .node("LayerNormalization", {"active", "gain"}, {"centred"})
      .node("Relu", {"centred"}, {"normed"})
      .node("Transpose", {"active"}, {"keys"}, {{"perm", Axes{0, 2, 1}}})
      .node("MatMul", {"normed", "keys"}, {"scores"})
      .node("Add", {"scores", "mask"}, {"masked"})
      .node("Softmax", {"masked"}, {"attention"})
      .node("MatMul", {"attention", "normed"}, {"y"})
      .node("ReduceSumSquare", {"y"}, {"loss"});
  return small.model;
}

TEST(MixedPrecision, ProductsAreNarrowAndResultsStayNearFloats) {
  Random random(3);
  const OnnxModel model = maskedModel(random);
  const Arrays inputs{{"x", random.array(FLOAT, {1, 2, 6})}};
  const std::vector<TensorId> anchors{"y", "Gradient___kernel", "Gradient___features"};
  const auto resultsIn = [&](DataType type) {
    SessionOptions options;
    options.mixedPrecision = type;
    const auto session = prepared(TrainingSession::createFromOnnxModel(
        model, DataFlow(1, anchors), "loss", ConstSGD(0.125), cpu(), {}, options));
    std::map<std::string, std::set<DataType>> types;
    for (const auto& [id, op] : session->getIr().getMainGraphOps()) {
      if (op->output->n() > 0) types[op->opid.type].insert(op->outInfo(0).dataType());
    }
    for (const auto* narrow : {"Convolution", "BatchedMatMul", "Tanh", "Relu"}) {
      EXPECT_THAT(types[narrow], ElementsAre(type)) << narrow;
    }
    for (const auto* wide : {"Whiten", "Softmax"}) EXPECT_THAT(types[wide], ElementsAre(FLOAT));
    EXPECT_EQ(preferredOrder(session->getIr().getTensor("kernel")), Axes({2, 1, 0}));
    Arrays results = run(*session, inputs);
    results.merge(weightsOf(*session));
    return results;
  };

  const Arrays exact = resultsIn(FLOAT);
  for (const auto& [type, tolerance] : {std::pair(FLOAT16, 0.01), std::pair(BFLOAT16, 0.08)}) {
    for (const auto& [id, value] : resultsIn(type)) {
      EXPECT_EQ(value.type(), FLOAT);
      EXPECT_THAT(value.toVector<double>(),
                  Pointwise(DoubleNear(tolerance), exact.at(id).toVector<double>()))
          << id;
    }
  }
}

}  // namespace
}  // namespace abele::test
