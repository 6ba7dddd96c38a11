// The command's tests cover losses, optimizers and batch sizes. These cover what only a caller
// sees.

#include "abele/trainer.hpp"

#include <gmock/gmock.h>

#include <future>
#include <latch>

#include "abele/error.hpp"
#include "abele/new_model.hpp"
#include "support/random.hpp"
#include "support/scratch_folder.hpp"

namespace abele {
namespace {

using testing::ElementsAre;
using testing::FloatEq;
using testing::HasSubstr;
using testing::ThrowsMessage;

Array column(const std::vector<float>& values) {
  return Array::of({std::ssize(values), 1}, values);
}

/// y = w x with w = 1, and a second output z = v x with v = 5.
OnnxModel twoLines() {
  OnnxModel model{.opsets = {{"", 17}}};
  model.graph = {
      .nodes = {{"MatMul", {"x", "w"}, {"y"}}, {"MatMul", {"x", "v"}, {"z"}}},
      .inputs = {{"x", DataType::FLOAT, std::vector<OnnxDimension>{{.symbol = "N"}, {1}}}},
      .outputs = {{"y"}, {"z"}},
      .initializers = {{"w", column({1})}, {"v", column({5})}}};
  return model;
}

TrainerOptions sgd(double momentum = 0) {
  return {.loss = "mse",
          .output = "y",
          .optimizer = OptimizerKind::Sgd,
          .learningRate = 0.25,
          .momentum = momentum,
          .batchSize = 2};
}

/// The loss is (w - 3)^2, and its gradient 2 (w - 3).
Dataset threes(std::size_t count) {
  return Dataset(
      {{"x", column(std::vector(count, 1.0F))}, {"labels", column(std::vector(count, 3.0F))}});
}

float weight(const Trainer& trainer, const std::string& name = "w") {
  return trainer.weights().at(name).toVector<float>().front();
}

std::vector<float> predicted(Trainer& trainer, const std::string& output) {
  return trainer.predict(Dataset({{"x", column({1, 2, 3})}})).at(output).toVector<float>();
}

TEST(Trainer, TakesSamplesOfDifferentLengths) {
  OnnxModel model = twoLines();
  model.graph.inputs[0].shape = {{.symbol = "batch"}, {.symbol = "length"}, {1}};
  const Dataset data = Dataset::ragged({{"x", std::vector{column({1, 2}), column({3})}},
                                        {"labels", std::vector{column({1, 5}), column({3})}}});
  Trainer trainer(model, sgd());
  EXPECT_NEAR(trainer.evaluate(data).loss, 9.0 / 3, 1e-6);
  const auto each = std::get<std::vector<Array>>(trainer.predictRagged(data).at("z"));
  EXPECT_THAT(each.at(0).toVector<float>(), ElementsAre(5, 10));
  EXPECT_THAT(each.at(1).toVector<float>(), ElementsAre(15));
  EXPECT_THAT([&] { trainer.predict(data); }, ThrowsMessage<Error>(HasSubstr("predictRagged")));
}

TEST(Trainer, StepsOfAnySizeShareWeightsAndMomentum) {
  Trainer trainer(twoLines(), sgd(0.5));
  const Metrics first = trainer.trainBatch(threes(5));
  EXPECT_EQ(first.samples, 5);
  EXPECT_NEAR(first.loss, 4, 1e-6);
  EXPECT_FALSE(first.accuracy);
  EXPECT_FLOAT_EQ(weight(trainer), 2);  // The velocity is -4.
  trainer.trainBatch(threes(1));
  EXPECT_FLOAT_EQ(weight(trainer), 3);  // It is -4 / 2 - 2.
}

TEST(Trainer, InferenceSeesTheCurrentWeights) {
  Trainer trainer(twoLines(), sgd());
  EXPECT_THAT(predicted(trainer, "y"), ElementsAre(1, 2, 3));
  trainer.setWeights({{"w", column({-1})}});
  EXPECT_DOUBLE_EQ(trainer.evaluate(threes(3)).loss, 16);
  trainer.trainBatch(threes(2));
  EXPECT_DOUBLE_EQ(trainer.evaluate(threes(3)).loss, 4);
  EXPECT_THAT(predicted(trainer, "z"), ElementsAre(5, 10, 15));
  trainer.trainBatch(threes(2));
  EXPECT_THAT(predicted(trainer, "y"), ElementsAre(2, 4, 6));
  trainer.setWeights({{"v", column({7})}});
  EXPECT_THAT(predicted(trainer, "y"), ElementsAre(2, 4, 6));
  EXPECT_THAT(predicted(trainer, "z"), ElementsAre(7, 14, 21));
}

TEST(Trainer, SettingWeightsKeepsTheOptimizersState) {
  Trainer trainer(twoLines(), sgd(0.5));
  trainer.trainBatch(threes(2));
  trainer.setWeights({{"w", column({3}).as(DataType::DOUBLE)}});
  trainer.evaluate(threes(2));
  trainer.trainBatch(threes(2));
  EXPECT_FLOAT_EQ(weight(trainer), 3.5);  // No gradient, and half of the velocity of -4.
}

TEST(Trainer, AWrongWeightSetsNone) {
  Trainer trainer(twoLines(), sgd());
  const Arrays wrongShape = {{"v", column({0})}, {"w", column({1, 2})}};
  const Arrays wrongName = {{"v", column({0})}, {"x", column({1})}};
  EXPECT_THAT([&] { trainer.setWeights(wrongShape); }, ThrowsMessage<Error>(HasSubstr("[2, 1]")));
  EXPECT_THAT([&] { trainer.setWeights(wrongName); }, ThrowsMessage<Error>(HasSubstr("'x'")));
  EXPECT_EQ(weight(trainer, "v"), 5);
}

TEST(Trainer, ChangesNeitherTheGivenModelNorWeightsItReturned) {
  const OnnxModel given = twoLines();
  Trainer trainer(given, sgd());
  trainer.trainBatch(threes(2));
  const OnnxModel snapshot = trainer.model();
  trainer.trainBatch(threes(2));
  EXPECT_THAT(given.graph.initializers[0].value.toVector<float>(), ElementsAre(1));
  EXPECT_THAT(snapshot.graph.initializers[0].value.toVector<float>(), ElementsAre(FloatEq(2)));
}

TEST(Trainer, AnObserverSeesEachStepAndCanStop) {
  Trainer trainer(twoLines(), sgd());
  std::vector<std::int64_t> seen;
  const std::vector<Progress> history =
      trainer.train(threes(3), 5, threes(1), [&](const Progress& progress) {
        seen.push_back(progress.training.samples);
        EXPECT_EQ(progress.validation.has_value(), progress.endsEpoch());
        return progress.epoch < 2;
      });
  EXPECT_THAT(seen, ElementsAre(2, 3, 2));
  ASSERT_EQ(history.size(), 1);
  EXPECT_DOUBLE_EQ(history[0].training.loss, (2 * 4 + 1) / 3.0);
  EXPECT_DOUBLE_EQ(history[0].validation->loss, 0.25);
  EXPECT_FLOAT_EQ(weight(trainer), 2.75);
}

TEST(Trainer, CarriesOnAfterAnObserverThrows) {
  Trainer trainer(twoLines(), sgd());
  const auto throwing = [](const Progress&) -> bool { throw std::domain_error("enough"); };
  EXPECT_THROW(trainer.train(threes(4), 1, std::nullopt, throwing), std::domain_error);
  trainer.train(threes(2));
  EXPECT_FLOAT_EQ(weight(trainer), 2.5);
}

TEST(Trainer, ChecksValidationDataBeforeTheFirstStep) {
  Trainer trainer(twoLines(), sgd());
  const Dataset unlabelled({{"x", column({1})}}, "the held-out data");
  EXPECT_THAT([&] { trainer.train(threes(2), 1, unlabelled); },
              ThrowsMessage<Error>(HasSubstr("the held-out data has no array named 'labels'")));
  EXPECT_EQ(weight(trainer), 1);
}

TEST(Trainer, ItsOwnNamesDoNotClashWithTheModels) {
  OnnxModel model = twoLines();
  model.graph.nodes[0].inputs[1] = model.graph.initializers[0].name = "loss/labels";
  Trainer trainer(model, sgd());
  trainer.trainBatch(threes(2));
  EXPECT_FLOAT_EQ(weight(trainer, "loss/labels"), 2);
}

using Bits = std::map<std::string, std::vector<std::byte>>;

/// Makes, trains, saves, loads and runs one of several models. Returns its weights and outputs.
Bits wholeJob(std::size_t index) {
  const std::vector<TrainerOptions> all = {
      {},
      {.optimizer = OptimizerKind::Sgd, .momentum = 0.9, .precision = DataType::FLOAT16},
      {.loraRank = 2, .replicas = 2},
      {.clipNorm = 1, .pipelineStages = 2, .recompute = true}};
  TrainerOptions options = all.at(index);
  options.batchSize = 24;
  options.threads = 2;
  test::Random random(index);
  const Dataset data({{"x", random.array(DataType::FLOAT, {60, 3, 12, 12})},
                      {"labels", random.array(DataType::INT64, {60}, 0, 4)}});
  const ModelKind kind = index % 2 == 0 ? ModelKind::Mlp : ModelKind::ConvNet;
  Trainer trainer(newModel(kind, {.hidden = {64, 32}, .seed = index}, data), options);
  const ScratchFolder folder;
  trainer.train(data, {.epochs = 3, .checkpoint = folder / "run.ckpt"}, data);
  trainer.save(folder / "model.onnx");

  Arrays results = Trainer(OnnxModel::load(folder / "model.onnx"), {.threads = 2}).predict(data);
  results.merge(trainer.weights());
  Bits bits;
  for (const auto& [name, array] : results) {
    bits[name].assign(array.bytes(), array.bytes() + array.byteSize());
  }
  return bits;
}

TEST(Trainer, SeveralAtOnceGiveTheBitsThatEachGivesAlone) {
  // They run together first, so that they also meet in whatever is set up at its first use.
  constexpr std::size_t count = 4;
  std::latch start(count);
  std::vector<std::future<Bits>> together(count);
  for (std::size_t i = 0; i < count; ++i) {
    together[i] = std::async(std::launch::async, [&start, i] {
      start.arrive_and_wait();
      return wholeJob(i);
    });
  }
  for (const std::future<Bits>& each : together) each.wait();
  for (std::size_t i = 0; i < count; ++i) EXPECT_TRUE(together[i].get() == wholeJob(i)) << i;
}

}  // namespace
}  // namespace abele
