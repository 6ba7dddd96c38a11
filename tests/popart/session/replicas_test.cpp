// Replicas against the unreplicated run with accumulation, which sees the same micro-batches.

#include <gmock/gmock.h>

#include <set>

#include "core/error.hpp"
#include "core/files.hpp"
#include "popart/adam.hpp"
#include "popart/session.hpp"
#include "popart/sgd.hpp"
#include "support/random.hpp"
#include "support/scratch_folder.hpp"
#include "support/small_model.hpp"

namespace abele::test {
namespace {

using namespace popart;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Floats = std::vector<float>;

Array floats(const Floats& values) { return Array::of({std::ssize(values)}, values); }

SessionOptions spread(int replicas, int accumulation = 1, int threads = 2) {
  SessionOptions options;
  options.enableReplicatedGraphs = replicas > 1;
  options.replicatedGraphCount = replicas;
  options.enableGradientAccumulation = accumulation > 1;
  options.accumulationFactor = accumulation;
  options.engineOptions["abele.threads"] = std::to_string(threads);
  return options;
}

std::unique_ptr<TrainingSession> training(const SmallModel& small, const DataFlow& flow,
                                          const SessionOptions& options,
                                          const Optimizer& optimizer = ConstSGD(1)) {
  return prepared(
      TrainingSession::createFromOnnxModel(small.model, flow, "y", optimizer, cpu(), {}, options));
}

std::unique_ptr<InferenceSession> inference(const SmallModel& small, const DataFlow& flow,
                                            const SessionOptions& options) {
  return InferenceSession::createFromOnnxModel(small.model, flow, cpu(), {}, options);
}

/// y = w * x, of one element.
SmallModel product() {
  SmallModel small;
  small.input("x", DataType::FLOAT, {1})
      .initializer("w", floats({10}))
      .node("Mul", {"w", "x"}, {"y"});
  return small;
}

SmallModel network() {
  Random random(1);
  SmallModel small;
  small.input("x", DataType::FLOAT, {2, 2, 4, 4})
      .initializer("kernel", random.array(DataType::FLOAT, {3, 2, 3, 3}, -1, 1))
      .initializer("matrix", random.array(DataType::FLOAT, {12, 5}, -1, 1))
      .initializer("offset", floats({1}))
      .node("Conv", {"x", "kernel"}, {"a"})
      .node("Tanh", {"a"}, {"b"})
      .node("Flatten", {"b"}, {"c"})
      .node("MatMul", {"c", "matrix"}, {"d"})
      .node("ReduceSum", {"d"}, {"e"}, {{"keepdims", 0}})
      // The gradient of this weight is a constant.
      .node("Add", {"e", "offset"}, {"y"});
  return small;
}

void expectClose(const Arrays& actual, const Arrays& expected) {
  for (const auto& [id, values] : expected) {
    if (id.starts_with("Accum___")) continue;
    EXPECT_THAT(actual.at(id).toVector<float>(),
                testing::Pointwise(testing::FloatNear(1e-4), values.toVector<float>()))
        << id;
  }
}

TEST(Replicas, TrainAsAccumulationDoes) {
  const Arrays inputs{{"x", Random(2).array(DataType::FLOAT, {2, 6, 2, 2, 4, 4}, -1, 1)}};
  const ConstSGD sgd(0.02, 0.1);
  const Adam adam({{"defaultLearningRate", {0.01, false}}, {"defaultEps", {0.1, true}}});
  for (const auto& [optimizer, reduction] :
       {std::pair<const Optimizer*, ReductionType>{&sgd, ReductionType::Sum},
        {&sgd, ReductionType::Mean},
        {&adam, ReductionType::Mean}}) {
    const auto trained = [&, optimizer = optimizer, reduction = reduction](SessionOptions options) {
      options.accumulationAndReplicationReductionType = reduction;
      const auto session = training(network(), {2, std::vector<TensorId>{"y", "Gradient___matrix"}},
                                    options, *optimizer);
      run(*session, inputs);
      Arrays results = run(*session, inputs);
      results.merge(weightsOf(*session));
      return results;
    };
    const Arrays expected = trained(spread(1, 6));
    expectClose(trained(spread(6)), expected);
    const Arrays together = trained(spread(2, 3, 2));
    expectClose(together, expected);
    for (const auto& [id, values] : trained(spread(2, 3, 1))) {
      EXPECT_EQ(values.toVector<float>(), together.at(id).toVector<float>()) << id;
    }
  }
}

TEST(Replicas, ReturnEachKindOfAnchorForEachReplica) {
  const auto anchored = [](const AnchorReturnType& type, const Shape& shape) {
    const auto session = prepared(inference(product(), {4, {"y"}, type}, spread(2)));
    const Array y = run(*session, {{"x", floats({1, 2, 3, 4, 5, 6, 7, 8})}}).at("y");
    EXPECT_EQ(y.shape(), shape);
    return y.toVector<float>();
  };
  EXPECT_EQ(anchored({"All"}, {4, 2, 1}), (Floats{10, 20, 30, 40, 50, 60, 70, 80}));
  EXPECT_EQ(anchored({"EveryN", 2}, {2, 2, 1}), (Floats{30, 40, 70, 80}));
  EXPECT_EQ(anchored({"Final"}, {2, 1}), (Floats{70, 80}));
  EXPECT_EQ(anchored({"Sum"}, {2, 1}), (Floats{160, 200}));
}

TEST(Replicas, ShareABroadcastInputAndSumWhereTheModelSays) {
  SmallModel small = product();
  small.input("shared", DataType::FLOAT, {1})
      .node("ai.graphcore:ReplicatedAllReduce", {"x"}, {"total"})
      .node("Add", {"y", "shared"}, {"z"});
  small.model.metadata["__replicated_stream_mode/shared"] = "0";
  const auto session =
      prepared(inference(small, {2, std::vector<TensorId>{"z", "total"}}, spread(2)));
  const Arrays anchors = run(*session, {{"x", floats({1, 2, 3, 4})}, {"shared", floats({5, 7})}});
  EXPECT_THAT(anchors.at("z").toVector<float>(), ElementsAre(15, 25, 37, 47));
  EXPECT_THAT(anchors.at("total").toVector<float>(), ElementsAre(3, 3, 7, 7));
}

TEST(Replicas, DropDifferentElements) {
  SmallModel small(10);
  small.input("x", DataType::FLOAT, {64})
      .node("Dropout", {"x"}, {"kept"})
      .node("ReduceSum", {"kept"}, {"y"}, {{"keepdims", 0}});
  const auto session = training(small, {2, std::vector<TensorId>{"kept"}}, spread(3));
  const Arrays ones{{"x", floats(Floats(6 * 64, 1))}};
  session->setRandomSeed(1);
  const Array kept = run(*session, ones).at("kept").reshaped({6, 64});
  std::set<Floats> masks;
  for (int i = 0; i < 6; ++i) masks.insert(kept.rows(i, i + 1).toVector<float>());
  EXPECT_EQ(masks.size(), 6);
  session->setRandomSeed(1);
  EXPECT_EQ(run(*session, ones).at("kept").toVector<float>(), kept.toVector<float>());
}

TEST(Replicas, AverageTheirRunningStatistics) {
  SmallModel small(15);
  small.input("x", DataType::FLOAT, {2, 1, 1});
  for (const char* name : {"scale", "bias", "mean", "variance"})
    small.initializer(name, floats({0}));
  small
      .node("BatchNormalization", {"x", "scale", "bias", "mean", "variance"}, {"z", "m", "v"},
            {{"training_mode", 1}, {"momentum", 0.5F}})
      .node("ReduceSum", {"z"}, {"y"}, {{"keepdims", 0}});
  const auto session = training(small, {}, spread(2));
  run(*session, {{"x", floats({1, 3, 7, 13})}});
  EXPECT_THAT(weightsOf(*session).at("mean").toVector<float>(), ElementsAre((2 + 10) / 4.0));
  EXPECT_THAT(weightsOf(*session).at("variance").toVector<float>(), ElementsAre((1 + 9) / 4.0));
}

TEST(Replicas, ShareTheirWeightsWithUnreplicatedSessions) {
  const auto replicated = training(product(), {1, std::vector<TensorId>{"y"}}, spread(2));
  SessionOptions options;
  options.constantWeights = false;
  const auto evaluation = inference(product(), {1, std::vector<TensorId>{"y"}}, options);
  const auto single =
      TrainingSession::createFromOnnxModel(product().model, {}, "y", ConstSGD(1), cpu());
  for (Session* session : std::vector<Session*>{evaluation.get(), single.get()}) {
    session->shareWeightsWith(*replicated);
    session->prepareDevice();
  }
  run(*replicated, {{"x", floats({1, 2})}});
  EXPECT_THAT(run(*evaluation, {{"x", floats({1})}}).at("y").toVector<float>(), ElementsAre(7));
  run(*single, {{"x", floats({4})}});
  EXPECT_THAT(run(*replicated, {{"x", floats({1, 2})}}).at("y").toVector<float>(),
              ElementsAre(3, 6));
}

TEST(Replicas, ForgetTheGradientsOfABatchThatFails) {
  SmallModel small;
  small.input("i", DataType::INT64, {1})
      .initializer("w", floats({10, 20}))
      .node("Gather", {"w", "i"}, {"y"});
  const auto session = training(small, {}, spread(2, 2));
  const auto rows = [](const Shape& values) { return Arrays{{"i", Array::of({4}, values)}}; };
  EXPECT_THROW(run(*session, rows({0, 0, 9, 0})), Error);
  run(*session, rows({1, 1, 1, 0}));
  EXPECT_THAT(weightsOf(*session).at("w").toVector<float>(), ElementsAre(9, 17));
}

TEST(Replicas, RefuseImpossibleRequests) {
  const auto expectRefused = [](const SessionOptions& options, const char* words) {
    const auto device = DeviceManager::createDeviceManager().acquireAvailableDevice(4);
    EXPECT_THAT(
        [&] {
          TrainingSession::createFromOnnxModel(product().model, {}, "y", SGD(), device, {},
                                               options);
        },
        ThrowsMessage<Error>(HasSubstr(words)));
  };
  expectRefused(spread(3), "3 replicas cannot share 4 IPUs");
  expectRefused(spread(0), "must be 1 to");
  SessionOptions notEnabled;
  notEnabled.replicatedGraphCount = 2;
  expectRefused(notEnabled, "enableReplicatedGraphs must be set");
  EXPECT_THAT([] { run(*training(product(), {}, spread(2)), {{"x", floats({1})}}); },
              ThrowsMessage<Error>(HasSubstr("needs 2 elements")));
}

TEST(SessionProfiles, NameTheNodes) {
  const ScratchFolder scratch;
  SmallModel small = network();
  small.model.graph.nodes[0].name = "first layer";
  SessionOptions options;
  options.engineOptions = {{"autoReport.all", "true"}, {"autoReport.directory", scratch.path()}};
  run(*training(small, {}, options), {{"x", Array(DataType::FLOAT, {2, 2, 4, 4})}});
  EXPECT_THAT(readFile(scratch / "training/profile.txt"), HasSubstr("Conv \"node 'first layer'"));
  EXPECT_THAT(readFile(scratch / "training/trace.json"), HasSubstr("first layer"));
}

}  // namespace
}  // namespace abele::test
