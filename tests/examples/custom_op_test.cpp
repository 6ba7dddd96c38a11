#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "popart/builder.hpp"
#include "popart/opmanager.hpp"
#include "popart/popx/opxmanager.hpp"
#include "popart/sgd.hpp"
#include "support/small_model.hpp"

namespace abele::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const popart::OperatorIdentifier softClip{"example", "SoftClip", 1};

class CustomOp : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(dlopen(SOFT_CLIP_LIBRARY, RTLD_NOW), nullptr) << dlerror(); }

  std::unique_ptr<popart::Builder> builder_ = popart::Builder::create();
};

TEST_F(CustomOp, TrainsByTheGradientOfItsFormula) {
  const std::vector<float> start{-3, -0.5, 0, 1, 4};
  const auto w = builder_->addInitializedInputTensor({start.data(), {"FLOAT", {5}}});
  const auto y = builder_->customOp(softClip, 1, {w}, 1, {{"limit", 2.0F}})[0];
  EXPECT_EQ(builder_->getTensorShape(y), Shape{5});
  const auto loss = builder_->aiGraphcoreOpset1().identityloss({y}, popart::ReductionType::Sum);

  for (const auto mode :
       {popart::RecomputationType::None, popart::RecomputationType::RecomputeAll}) {
    popart::SessionOptions options;
    options.autoRecomputation = mode;
    const auto session = prepared(popart::TrainingSession::createFromOnnxModel(
        builder_->getModelProto(), {1, std::vector{y}}, loss, popart::ConstSGD(0.5), cpu(), {},
        options));
    const auto outputs = run(*session, {}).at(y).toVector<double>();
    const auto trained = weightsOf(*session).at(w).toVector<double>();
    const auto formula = [](double x) { return 2 * std::tanh(x / 2); };
    for (std::size_t i = 0; i < start.size(); ++i) {
      const double slope = (formula(start[i] + 1e-6) - formula(start[i] - 1e-6)) / 2e-6;
      EXPECT_NEAR(outputs[i], formula(start[i]), 1e-5);
      EXPECT_NEAR(trained[i], start[i] - 0.5 * slope, 1e-5);
    }
  }
}

TEST_F(CustomOp, MistakesNameTheNode) {
  const auto x = builder_->addInputTensor("FLOAT", {2});
  EXPECT_THAT([&] { builder_->customOp(softClip, 1, {x}, 1, {{"limit", -1.0F}}, "clip"); },
              ThrowsMessage<Error>(HasSubstr("node 'clip' (SoftClip): 'limit' must be positive")));
  EXPECT_THAT([&] { builder_->customOp(softClip, 1, {x}, 1, {{"limit", 1}}); },
              ThrowsMessage<Error>(HasSubstr("'limit' is not of the type")));
}

/// Gives the seed that it is handed.
struct SeedOp : popart::Op {
  using Op::Op;
  std::unique_ptr<Op> clone() const override { return std::make_unique<SeedOp>(*this); }
  bool requiresRandomSeed() const override { return true; }
  popart::InIndex getSeedInIndex() const override { return 0; }
  void setup() override { outInfo(0) = inInfo(0); }
};

struct SeedOpx : popart::popx::Opx {
  using Opx::Opx;
  void grow(poplar::program::Sequence& program) const override {
    setOutTensor(0, cloneNcopy(program, getInTensor(0)));
  }
};

TEST_F(CustomOp, GetsANewSeedForEachMicroBatchOnceItHasAnOpx) {
  const popart::OperatorIdentifier id{"example", "Seed", 1};
  const popart::OpCreator<SeedOp> opCreator(popart::OpDefinitions{{id, {}}});
  const auto seeds = builder_->customOp(id, 1, {}, 1, {});
  const auto compile = [&] {
    return prepared(popart::InferenceSession::createFromOnnxModel(builder_->getModelProto(),
                                                                  {2, seeds}, cpu()));
  };
  EXPECT_THAT(compile, ThrowsMessage<Error>(HasSubstr("no OpxCreator has registered Seed")));

  const popart::popx::OpxCreator<SeedOpx> opxCreator(id);
  const auto session = compile();
  session->setRandomSeed(1);
  const auto words = run(*session, {}).at(seeds[0]).toVector<std::int64_t>();
  EXPECT_EQ(std::set(words.begin(), words.end()).size(), 4);
}

}  // namespace
}  // namespace abele::test
