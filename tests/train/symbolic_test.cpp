// The Python tests cover each operation. These cover what only C++ has.

#include "abele/symbolic.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <stdexcept>

#include "abele/error.hpp"
#include "abele/trainer.hpp"

namespace abele::symbolic {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// y = x * w, with w = 1.
Trainer scalingTrainer(LossFunction loss) {
  OnnxModel model{.opsets = {{"", 17}}};
  model.graph = {
      .nodes = {{"Mul", {"x", "w"}, {"y"}}},
      .inputs = {{"x", DataType::FLOAT, std::vector<OnnxDimension>{{.symbol = "N"}, {2}}}},
      .outputs = {{"y"}},
      .initializers = {{"w", Array::of<float>({2}, {1, 1})}}};
  TrainerOptions options{.optimizer = OptimizerKind::Sgd, .learningRate = 1, .accumulation = 2};
  options.lossFunction = std::move(loss);
  return Trainer(model, options);
}

Dataset threeSamples() {
  return Dataset({{"x", Array::of<float>({3, 2}, {1, 2, 3, -1, 0, 2})},
                  {"labels", Array::of<std::int32_t>({3}, {1, 0, 0})},
                  {"scale", Array::of<double>({3}, {1, 2, 4})}});
}

TEST(Symbolic, AFocalLossHasItsValue) {
  Trainer trainer = scalingTrainer([](const Symbol& scores, const Symbol& labels) {
    const Symbol logs = sum(logSoftmax(scores) * oneHot(labels, scores.shape().back()), {1});
    return -mean(take(Array::of<double>({2}, {0.25, 0.75}), labels) * pow(1 - exp(logs), 2) * logs);
  });
  const auto term = [](double margin) {
    const double chance = 1 / (1 + std::exp(-margin));
    return -std::pow(1 - chance, 2) * std::log(chance);
  };
  EXPECT_NEAR(trainer.trainBatch(threeSamples()).loss,
              (0.75 * term(1) + 0.25 * term(4) + 0.25 * term(-2)) / 3, 1e-6);
}

TEST(Symbolic, AStepFollowsTheGradientOfAPaddedBatch) {
  Trainer trainer = scalingTrainer([](const Symbol& output, const Symbol& labels) {
    const Symbol y = output["y"];
    const Symbol kept = where(((y > 0) & (y != 3)) | false, y, 0.0F);
    return mean(op("LeakyRelu", {-kept}, {{"alpha", 0.5}}) * unsqueeze(labels["scale"], 1));
  });
  trainer.trainBatch(threeSamples());
  EXPECT_THAT(trainer.weights().at("w").toVector<float>(),
              testing::ElementsAre(testing::FloatEq(1 + 0.5F / 6), testing::FloatEq(1 + 5.F / 6)));
}

TEST(Symbolic, MisuseThrows) {
  Symbol kept;
  scalingTrainer([&](const Symbol& output, const Symbol&) {
    return kept = mean(output);
  }).evaluate(threeSamples());
  EXPECT_THAT([&] { kept.shape(); }, ThrowsMessage<Error>(HasSubstr("only in a loss function")));

  const auto returning = [](const Symbol& result) {
    return [=] {
      scalingTrainer([&](const Symbol&, const Symbol&) { return result; }).train(threeSamples());
    };
  };
  EXPECT_THAT(returning(kept), ThrowsMessage<Error>(HasSubstr("kept from another call")));
  EXPECT_THAT(returning({}), ThrowsMessage<Error>(HasSubstr("is empty")));
  EXPECT_THAT(returning(0.5), ThrowsMessage<Error>(HasSubstr("does not depend on")));
  Trainer failing = scalingTrainer(
      [](const Symbol&, const Symbol&) -> Symbol { throw std::range_error("mine"); });
  EXPECT_THROW(failing.train(threeSamples()), std::range_error);
}

}  // namespace
}  // namespace abele::symbolic
