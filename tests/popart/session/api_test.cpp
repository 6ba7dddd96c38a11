#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "popart/builder.hpp"
#include "popart/irdump.hpp"
#include "popart/logging.hpp"
#include "popart/sgd.hpp"
#include "support/scratch_folder.hpp"
#include "support/small_model.hpp"

namespace abele::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;
using Ids = std::vector<std::string>;

auto inference(const ModelSource& model, const Ids& anchors,
               const popart::SessionOptions& options = {}) {
  return prepared(
      popart::InferenceSession::createFromOnnxModel(model, {1, anchors}, cpu(), {}, options));
}

Array floats(const std::vector<float>& values) { return Array::of({std::ssize(values)}, values); }

std::vector<double> valuesOf(const Arrays& arrays, const std::string& id) {
  return arrays.at(id).toVector<double>();
}

TEST(Calls, NestCaptureAndTrain) {
  const auto builder = popart::Builder::create();
  const float three = 3;
  const auto w = builder->addInitializedInputTensor({&three, {"FLOAT", {1}}});
  const auto x = builder->addInputTensor("FLOAT", {1});

  popart::Builder& times = builder->createSubgraphBuilder();
  times.setGraphName("times");
  times.addInputTensorFromParentGraph(w);
  const auto product = times.aiOnnxOpset10().mul({times.addInputTensor("FLOAT", {1}), w});
  times.addOutputTensor(product);

  popart::Builder& twice = builder->createSubgraphBuilder();
  const auto once = twice.aiGraphcoreOpset1().call({twice.addInputTensor("FLOAT", {1})}, 1, times);
  twice.addOutputTensor(twice.aiGraphcoreOpset1().call(once, 1, times)[0]);

  const auto y = builder->aiGraphcoreOpset1().call({x}, 1, twice)[0];
  const Ids anchors{y, "times/" + product, "times/" + product + "/1"};
  const auto session = prepared(popart::TrainingSession::createFromOnnxModel(
      builder->getModelProto(), {1, anchors}, y, popart::ConstSGD(0.125), cpu()));
  const Arrays results = run(*session, {{x, floats({2})}});
  EXPECT_THAT(valuesOf(results, anchors[0]), ElementsAre(18));
  EXPECT_THAT(valuesOf(results, anchors[1]), ElementsAre(6));
  EXPECT_THAT(valuesOf(results, anchors[2]), ElementsAre(18));
  EXPECT_THAT(valuesOf(weightsOf(*session), w), ElementsAre(3 - 0.125 * 12));

  OnnxModel wrong = OnnxModel::parse(builder->getModelProto());
  wrong.graph.nodes.back().inputs.push_back(x);
  EXPECT_THAT([&] { inference(wrong, {y}); }, ThrowsMessage<Error>(HasSubstr("gives 2 inputs")));
}

TEST(RemoteBuffers, KeepWhatIsStoredAtEachOffset) {
  SmallModel small;
  small.input("x", DataType::FLOAT, {2})
      .input("row", DataType::INT32, {})
      .constant("second", Array::of<int>({}, {1}))
      .node("ai.graphcore:RemoteLoad", {"x", "second"}, {"before"}, {{"bufferid", 4}})
      .node("ai.graphcore:RemoteStore", {"x", "row"}, {}, {{"bufferid", 4}})
      .node("ai.graphcore:RemoteLoad", {"x"}, {"after"}, {{"bufferid", 4}});
  EXPECT_THAT([&] { inference(small.model, {"after"}); },
              ThrowsMessage<Error>(HasSubstr("'repeats'")));

  small.model.graph.nodes.back().attributes["repeats"] = 2;
  const auto session = inference(small.model, {"before", "after"});
  const auto store = [&](int row, const std::vector<float>& x) {
    return run(*session, {{"x", floats(x)}, {"row", Array::of<int>({}, {row})}});
  };
  const Arrays first = store(1, {1, 2});
  EXPECT_THAT(valuesOf(first, "before"), ElementsAre(0, 0));
  EXPECT_THAT(valuesOf(first, "after"), ElementsAre(0, 0));
  const Arrays second = store(0, {3, 4});
  EXPECT_THAT(valuesOf(second, "before"), ElementsAre(1, 2));
  EXPECT_THAT(valuesOf(second, "after"), ElementsAre(3, 4));
  EXPECT_THROW(store(2, {0, 0}), Error);
}

TEST(PrintTensor, PrintsTheValueAndItsGradient) {
  SmallModel small;
  small.initializer("w", floats({7}))
      .node("ai.graphcore:PrintTensor", {"w"}, {"y"}, {{"title", "seen"}});
  const auto session = prepared(popart::TrainingSession::createFromOnnxModel(
      small.model, {1}, "y", popart::ConstSGD(1), cpu()));
  testing::internal::CaptureStderr();
  testing::internal::CaptureStdout();
  run(*session, {});
  const std::string output = testing::internal::GetCapturedStdout();
  EXPECT_THAT(output + testing::internal::GetCapturedStderr(),
              testing::ContainsRegex("seen: [^\n]*7.*seen_gradient: [^\n]*1"));
}

/// The mean and the standard deviation.
std::vector<double> momentsOf(const std::vector<double>& x) {
  const double mean = std::reduce(x.begin(), x.end()) / std::ssize(x);
  const double squares = std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / std::ssize(x);
  return {mean, std::sqrt(squares - mean * mean)};
}

TEST(RandomOperators, HaveTheirDistributionsAndFollowTheSeed) {
  SmallModel small;
  small.node("RandomUniform", {}, {"u"}, {{"shape", Shape{20'000}}, {"low", 1.0}, {"high", 4.0}})
      .node("RandomNormalLike", {"u"}, {"n"}, {{"mean", -1.0}, {"scale", 0.5}});
  const auto session = inference(small.model, {"u", "n"});
  session->setRandomSeed(5);
  const Arrays drawn = run(*session, {});
  EXPECT_THAT(momentsOf(valuesOf(drawn, "u")), Pointwise(DoubleNear(0.03), {2.5, std::sqrt(0.75)}));
  EXPECT_THAT(momentsOf(valuesOf(drawn, "n")), Pointwise(DoubleNear(0.02), {-1.0, 0.5}));
  EXPECT_NE(valuesOf(run(*session, {}), "n"), valuesOf(drawn, "n"));
  session->setRandomSeed(5);
  EXPECT_EQ(valuesOf(run(*session, {}), "n"), valuesOf(drawn, "n"));
}

TEST(SessionOptions, SyntheticDataStandsInForTheBuffers) {
  // One step of SGD leaves the input, negated, in the weight.
  SmallModel small;
  small.input("x", DataType::FLOAT, {20'000})
      .initializer("w", Array(DataType::FLOAT, {20'000}))
      .node("Mul", {"x", "w"}, {"y"})
      .node("ReduceSum", {"y"}, {"loss"});
  const auto momentsFor = [&](popart::SyntheticDataMode mode) {
    popart::SessionOptions options;
    options.syntheticDataMode = mode;
    const auto session = prepared(popart::TrainingSession::createFromOnnxModel(
        small.model, {1, Ids{"x"}}, "loss", popart::ConstSGD(1), cpu(), {}, options));
    EXPECT_THAT(momentsOf(valuesOf(run(*session, {}), "x")), ElementsAre(0, 0));
    return momentsOf(valuesOf(weightsOf(*session), "w"));
  };
  using enum popart::SyntheticDataMode;
  EXPECT_THAT(momentsFor(Zeros), ElementsAre(0, 0));
  EXPECT_THAT(momentsFor(RandomNormal), Pointwise(DoubleNear(0.03), {0.0, 1.0}));
  EXPECT_THAT(momentsFor(RandomUniform), Pointwise(DoubleNear(0.03), {0.0, std::sqrt(1.0 / 3)}));
}

TEST(SessionOptions, GroupsOfChannelsCanBeStrided) {
  SmallModel small;
  small.input("x", DataType::FLOAT, {1, 4})
      .constant("ones", floats({1, 1, 1, 1}))
      .node("ai.graphcore:GroupNormalization", {"x", "ones", "ones"}, {"y", "mean"},
            {{"num_groups", 2}});
  popart::SessionOptions options;
  options.groupNormStridedChannelGrouping = true;
  EXPECT_THAT(
      valuesOf(run(*inference(small.model, {"mean"}, options), {{"x", floats({0, 1, 4, 9})}}),
               "mean"),
      ElementsAre(2, 5));
}

TEST(SessionOptions, OptimizerStateCanBeLeftOutOfTheSavedModel) {
  SmallModel small;
  small.initializer("w", floats({1})).node("Neg", {"w"}, {"loss"});
  const ScratchFolder folder;
  for (const bool disabled : {false, true}) {
    popart::SessionOptions options;
    options.disableOptimizerStateTensorStreams = disabled;
    prepared(popart::TrainingSession::createFromOnnxModel(
                 small.model, {1}, "loss", popart::SGD({{"defaultMomentum", {0.5F, true}}}), cpu(),
                 {}, options))
        ->modelToHost(folder / "saved.onnx");
    EXPECT_EQ(OnnxModel::load(folder / "saved.onnx").graph.initializers.size(), disabled ? 1 : 2);
  }
}

TEST(IrDumps, KeepNamesAsText) {
  const std::string odd = "a\"]; \\N &lt;\n";
  SmallModel small;
  small.input(odd, DataType::FLOAT, {2, 3}).node("Softmax", {odd}, {"y"}, {{"axis", 0}});
  small.model.graph.nodes[0].name = "soft";
  const ScratchFolder folder;
  popart::SessionOptions options;
  options.dotChecks = {"FINAL"};
  options.logDir = folder.path();
  const auto session = inference(small.model, {"y"}, options);

  EXPECT_THAT(folder.names(), ElementsAre("FINAL.dot"));
  EXPECT_EQ(popart::toDot(session->getIr()), R"(digraph {
  subgraph cluster0 {
    label="maingraph";
    n0 [label="a\"]; \\N &amp;lt;\n\nFLOAT [2, 3]", shape=plaintext];
    n1 [label="y\nFLOAT [2, 3]", shape=plaintext];
    n2 [label="Softmax\nsoft", shape=box];
    n0 -> n2;
    n2 -> n1;
  }
}
)");
  EXPECT_THAT(session->serializeIr(),
              testing::AllOf(HasSubstr(R"({"maingraph":[{"attributes":{"axis":"0")"),
                             HasSubstr(R"("name":"a\"]; \\N &lt;\n","shape":"[2 3]")")));
  EXPECT_THAT(session->getSummaryReport(), HasSubstr("soft"));
}

TEST(Devices, KeepWhatWasAskedFor) {
  auto& manager = popart::DeviceManager::createDeviceManager();
  const auto ipus = manager.acquireAvailableDevice(4);
  EXPECT_EQ(ipus->getNumIpus(), 4);
  EXPECT_TRUE(ipus->isAttached());
  EXPECT_EQ(manager.acquireDeviceById(ipus->getId())->getNumIpus(), 4);
  EXPECT_EQ(manager.createIpuModelDevice({{"tilesPerIPU", "20"}})->getTilesPerIPU(), 20);
  EXPECT_FALSE(manager.createOfflineIPUDevice({})->attach());
  EXPECT_THAT([&] { manager.createIpuModelDevice({{"numIpus", "2"}}); },
              ThrowsMessage<Error>(HasSubstr("no device option 'numIpus'")));
  EXPECT_THAT([&] { manager.createSimDevice({{"numIPUs", "2x"}}); },
              ThrowsMessage<Error>(HasSubstr("whole number")));
  EXPECT_THROW(manager.acquireAvailableDevice(0), Error);
}

TEST(Patterns, AreChosenByLevelOrName) {
  EXPECT_TRUE(popart::Patterns().recognisesOperators());
  EXPECT_FALSE(popart::Patterns(popart::PatternsLevel::Minimal).recognisesOperators());
  EXPECT_FALSE(popart::Patterns().enableInPlace(false).isInPlaceEnabled());
  EXPECT_TRUE(popart::Patterns::create({"PostNRepl"}).isPatternEnabled("PostNRepl"));
  EXPECT_THAT([] { popart::Patterns().enablePattern("Inplace", true); },
              ThrowsMessage<Error>(HasSubstr("no pattern 'Inplace'")));
}

TEST(Logging, FormatsAndKeepsToItsLevel) {
  namespace logging = popart::logging;
  EXPECT_EQ(logging::format("{} is {}", "{}", Shape{2, 3}), "{} is [2 3]");
  EXPECT_THROW(logging::format("{} {}", 1), Error);

  const logging::Level before = logging::getLogLevel(logging::Module::ir);
  logging::setLogLevel(logging::Module::ir, logging::Level::Info);
  testing::internal::CaptureStderr();
  logging::debug("dropped");
  logging::ir::info("kept {}", 1);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "abele: info: kept 1\n");
  logging::setLogLevel(logging::Module::ir, before);
}

}  // namespace
}  // namespace abele::test
