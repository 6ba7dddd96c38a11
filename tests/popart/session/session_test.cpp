#include "popart/session.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "popart/ndarraywrapper.hpp"
#include "popart/sgd.hpp"
#include "support/small_model.hpp"

namespace abele::test {
namespace {

using namespace popart;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Floats = std::vector<float>;

Array floats(const Floats& values) { return Array::of({std::ssize(values)}, values); }

/// y = w * x, of one element.
SmallModel product() {
  SmallModel small;
  small.input("x", DataType::FLOAT, {1})
      .initializer("w", floats({10}))
      .node("Mul", {"w", "x"}, {"y"});
  return small;
}

std::unique_ptr<TrainingSession> training(const SmallModel& small, const DataFlow& flow) {
  return TrainingSession::createFromOnnxModel(small.model, flow, "y", ConstSGD(1), cpu());
}

template <class Action>
void expectError(const Action& action, const std::string& part) {
  EXPECT_THAT(action, ThrowsMessage<Error>(HasSubstr(part)));
}

TEST(Session, ItsStateCanBeReadAndWritten) {
  const auto session = prepared(training(product(), {1, {"y"}}));
  ASSERT_EQ(session->getStateIds(), std::vector<TensorId>{"w"});
  session->writeVariable("w", floats({7}));
  session->releaseTemporaries();
  run(*session, {{"x", floats({2})}});
  EXPECT_EQ(session->readVariable("w").toVector<float>(), Floats{5});
  expectError([&] { session->readVariable("x"); }, "no variable 'x'");
  expectError([&] { session->takeProfile(); }, "debug.instrument");
}

TEST(Session, EachKindOfAnchorReturnsItsValues) {
  const auto anchored = [](const AnchorReturnType& type) {
    const auto session =
        prepared(InferenceSession::createFromOnnxModel(product().model, {4, {"y"}, type}, cpu()));
    run(*session, {{"x", floats({9, 9, 9, 9})}});
    return run(*session, {{"x", floats({1, 2, 3, 4})}}).at("y").toVector<float>();
  };
  EXPECT_EQ(anchored({"all"}), (Floats{10, 20, 30, 40}));
  EXPECT_EQ(anchored({"EveryN", 2}), (Floats{20, 40}));
  EXPECT_EQ(anchored({"Final"}), Floats{40});
  EXPECT_EQ(anchored({"Sum"}), Floats{100});
}

TEST(Session, AWeightIsAnchoredAfterItsUpdateAndAViewOfItBefore) {
  SmallModel small = product();
  small.node("Identity", {"w"}, {"view"});
  const auto session = prepared(
      training(small, {2, std::vector<TensorId>{"w", "view", "Gradient___w", "Gradient___x"}}));
  const Arrays anchors = run(*session, {{"x", floats({1, 2})}});
  EXPECT_EQ(anchors.at("w").toVector<float>(), (Floats{9, 7}));
  EXPECT_EQ(anchors.at("view").toVector<float>(), (Floats{10, 9}));
  EXPECT_EQ(anchors.at("Gradient___w").toVector<float>(), (Floats{1, 2}));
  EXPECT_EQ(anchors.at("Gradient___x").toVector<float>(), (Floats{10, 9}));
}

TEST(Session, WeightsMoveBetweenHostAndDeviceOnlyWhenAsked) {
  const auto session = training(product(), {});
  session->prepareDevice();
  expectError([&] { run(*session, {{"x", floats({1})}}); }, "weightsFromHost");

  float weight = 5;
  WeightsIO io;
  io.insert("w", {&weight, {"FLOAT", {1}}});
  session->writeWeights(io);
  session->weightsFromHost();
  run(*session, {{"x", floats({1})}});
  session->readWeights(io);
  EXPECT_EQ(weight, 5);
  session->weightsToHost();
  session->readWeights(io);
  EXPECT_EQ(weight, 4);

  session->resetHostWeights(product().model);
  session->weightsFromHost();
  EXPECT_EQ(weightsOf(*session).at("w").toVector<float>(), Floats{10});
}

TEST(Session, SessionsOfOtherShapesShareTheWeights) {
  SmallModel small = product();
  small.model.graph.inputs[0].shape = {{.symbol = "batch"}};
  const auto batchOf = [](std::int64_t size) {
    InputShapeInfo shapes;
    shapes.add("x", {"FLOAT", {size}});
    return shapes;
  };
  expectError([&] { training(small, {}); }, "dimension 0 of input 'x' has no fixed size");

  const auto trainer = prepared(
      TrainingSession::createFromOnnxModel(small.model, {}, "y", ConstSGD(1), cpu(), batchOf(1)));
  SessionOptions options;
  options.constantWeights = false;
  const auto evaluator = InferenceSession::createFromOnnxModel(small.model, {1, {"y"}, {}}, cpu(),
                                                               batchOf(2), options);
  evaluator->shareWeightsWith(*trainer);
  run(*trainer, {{"x", floats({3})}});
  evaluator->prepareDevice();
  run(*trainer, {{"x", floats({3})}});
  EXPECT_EQ(run(*evaluator, {{"x", floats({1, 2})}}).at("y").toVector<float>(), (Floats{4, 8}));
}

TEST(Session, AWrongBufferStopsTheRunBeforeItChangesAnything) {
  const auto session = prepared(training(product(), {2}));
  expectError([&] { run(*session, {}); }, "no buffer for input 'x'");
  expectError([&] { run(*session, {{"x", floats({1})}}); }, "needs 2 elements");
  expectError([&] { run(*session, {{"x", Array(DataType::DOUBLE, {2})}}); },
              "'x' is FLOAT, but its buffer is DOUBLE");
  EXPECT_EQ(weightsOf(*session).at("w").toVector<float>(), Floats{10});
}

TEST(Session, Int64TensorsTake32BitBuffers) {
  SmallModel small;
  small.input("x", DataType::INT64, {2}).node("Mul", {"x", "x"}, {"y"});
  const auto session =
      prepared(InferenceSession::createFromOnnxModel(small.model, {1, {"y"}, {}}, cpu()));
  std::vector<int> x{-3, 4};
  std::vector<int> y(2);
  NDArrayWrapper<int> input(x.data(), {2});
  NDArrayWrapper<int> output(y.data(), {2});
  StepIO io({{"x", input}}, {{"y", output}});
  session->run(io);
  EXPECT_EQ(y, (std::vector{9, 16}));
  x[0] = 1 << 20;
  expectError([&] { session->run(io); }, "32-bit buffer cannot");
}

TEST(Session, CallbacksServeOneMicroBatchAtATime) {
  const auto session =
      prepared(InferenceSession::createFromOnnxModel(product().model, {3, {"y"}, {}}, cpu()));
  const TensorInfo info("FLOAT", {1});
  float x = 1;
  float y = 0;
  StepIOCallback io(
      [&](const TensorId&, bool) { return ConstVoidData(&x, info); }, [](const TensorId&) {},
      [&](const TensorId&) { return MutableVoidData{&y, info}; }, [&](const TensorId&) { x = y; });
  session->run(io);
  EXPECT_EQ(y, 1000);
}

TEST(Session, BatchNormUpdatesItsRunningStatisticsOnce) {
  SmallModel small;
  small.input("x", DataType::FLOAT, {2, 1});
  for (const char* name : {"scale", "variance"}) small.initializer(name, floats({1}));
  for (const char* name : {"bias", "mean"}) small.initializer(name, floats({0}));
  small
      .node("BatchNormalization", {"x", "scale", "bias", "mean", "variance"}, {"normal", "m", "v"},
            {{"training_mode", 1}})
      .node("ReduceSum", {"normal"}, {"y"});
  const auto session = prepared(training(small, {}));
  run(*session, {{"x", floats({3, 7})}});
  EXPECT_FLOAT_EQ(weightsOf(*session).at("mean").toVector<float>()[0], 0.5);
  EXPECT_FLOAT_EQ(weightsOf(*session).at("variance").toVector<float>()[0], 1.3);
}

TEST(Session, DropoutFollowsItsSeedAndItsGradientItsMask) {
  SmallModel small(10);
  small.input("x", DataType::FLOAT, {1000})
      .node("Dropout", {"x"}, {"dropped"}, {{"ratio", 0.75}})
      .node("ReduceSum", {"dropped"}, {"y"});
  const Arrays ones{{"x", floats(Floats(1000, 1))}};
  const auto session =
      prepared(training(small, {1, std::vector<TensorId>{"dropped", "Gradient___x"}}));
  const auto draw = [&] {
    const Arrays anchors = run(*session, ones);
    EXPECT_EQ(anchors.at("dropped").toVector<float>(),
              anchors.at("Gradient___x").toVector<float>());
    return anchors.at("dropped").toVector<float>();
  };
  session->setRandomSeed(1);
  const Floats first = draw();
  EXPECT_NEAR(std::ranges::count(first, 4), 250, 50);
  EXPECT_EQ(std::ranges::count(first, 4) + std::ranges::count(first, 0), 1000);
  EXPECT_NE(draw(), first);
  session->setRandomSeed(2);
  EXPECT_NE(draw(), first);
  session->setRandomSeed(1);
  EXPECT_EQ(draw(), first);

  const auto inference =
      prepared(InferenceSession::createFromOnnxModel(small.model, {1, {"dropped"}, {}}, cpu()));
  EXPECT_EQ(run(*inference, ones).at("dropped").toVector<float>(), Floats(1000, 1));
}

TEST(Session, MistakesInTheRequestAreNamed) {
  expectError([] { training(product(), {1, {"z"}, {}}); }, "anchor 'z' is not a tensor");
  expectError(
      [] { training(product().node("Neg", {"x"}, {"aside"}), {1, {"Gradient___aside"}, {}}); },
      "is not computed");
  expectError([] { training(SmallModel().input("y", DataType::FLOAT, {2}), {}); },
              "must be one floating-point number");
  expectError([] { training(product().node("Neg", {"later"}, {"z"}), {}); },
              "its input 'later' is not");
  expectError([] { training(product().node("Neg", {"x"}, {"y"}), {}); },
              "two tensors have the name 'y'");
  expectError([] { training(product().node("Foo", {"x"}, {"a"}).node("Bar", {"x"}, {"b"}), {}); },
              "; Bar of ai.onnx");
  expectError([] { InferenceSession::createFromOnnxModel(product().model, {}, cpu()); },
              "needs an anchor");
  expectError([] { run(*training(product(), {}), {}); }, "call prepareDevice before run");
}

}  // namespace
}  // namespace abele::test
