#include <gtest/gtest.h>

#include <numbers>

#include "popart/sgd.hpp"
#include "support/small_model.hpp"

namespace abele::test {
namespace {

using Types = std::vector<std::string>;

Array number(float value) { return Array::of<float>({}, {value}); }

Types opTypes(const SmallModel& small, const std::vector<std::string>& anchors) {
  const auto session =
      popart::InferenceSession::createFromOnnxModel(small.model, {1, anchors}, cpu());
  Types types;
  for (const popart::Op* op : session->getIr().getOpSchedule()) types.push_back(op->opid.type);
  return types;
}

TEST(Transforms, ShapeArithmeticFoldsAndUnusedOpsGo) {
  SmallModel small;
  small.input("x", DataType::FLOAT, {2, 3})
      .constant("order", Array::of<std::int64_t>({2}, {1, 0}))
      .node("Shape", {"x"}, {"shape"})
      .node("Gather", {"shape", "order"}, {"swapped"})
      .node("Reshape", {"x", "swapped"}, {"turned"})
      .node("Cast", {"swapped"}, {"sizes"}, {{"to", 1}})
      .node("Mul", {"turned", "sizes"}, {"y"})
      .node("Exp", {"y"}, {"unused"});
  EXPECT_EQ(opTypes(small, {"y"}), (Types{"Reshape", "Mul"}));

  const auto session =
      prepared(popart::InferenceSession::createFromOnnxModel(small.model, {1, {"y"}, {}}, cpu()));
  const Array y = run(*session, {{"x", Array::of<float>({6}, {1, 1, 1, 1, 2, 2})}}).at("y");
  EXPECT_EQ(y.toVector<float>(), (std::vector<float>{3, 2, 3, 2, 6, 4}));
}

SmallModel gateOfGelu(float divisor) {
  SmallModel small;
  small.input("x", DataType::FLOAT, {4})
      .constant("divisor", number(divisor))
      .constant("one", number(1))
      .constant("half", number(0.5))
      .node("Div", {"x", "divisor"}, {"scaled"})
      .node("Erf", {"scaled"}, {"erf"})
      .node("Add", {"erf", "one"}, {"gate"});
  return small;
}

TEST(Transforms, GeluIsRecognisedHoweverItIsGrouped) {
  for (const Types& order :
       {Types{"x", "gate", "half"}, {"half", "x", "gate"}, {"gate", "half", "x"}}) {
    const auto finished = [&](float divisor) {
      return gateOfGelu(divisor)
          .node("Mul", {order[0], order[1]}, {"part"})
          .node("Mul", {"part", order[2]}, {"y"});
    };
    EXPECT_EQ(opTypes(finished(std::numbers::sqrt2_v<float>), {"y"}), Types{"Gelu"});
    EXPECT_EQ(opTypes(finished(1.5), {"y"}).size(), 5);
    EXPECT_EQ(opTypes(finished(std::numbers::sqrt2_v<float>), {"y", "gate"}).size(), 5);
  }
}

TEST(Transforms, AWeightIsUpdatedOnlyAfterItsLastUse) {
  // y = b * (a * x), with b behind a view. The gradient of a must see the old b.
  SmallModel small;
  small.input("x", DataType::FLOAT, {})
      .initializer("a", number(2))
      .initializer("b", number(3))
      .node("Mul", {"a", "x"}, {"hidden"})
      .node("ai.graphcore:Detach", {"b"}, {"frozen"})
      .node("Mul", {"frozen", "hidden"}, {"scaled"})
      .node("Add", {"scaled", "b"}, {"y"});
  const auto session = prepared(popart::TrainingSession::createFromOnnxModel(
      small.model, {}, "y", popart::ConstSGD(1), cpu()));
  run(*session, {{"x", number(5)}});
  EXPECT_EQ(weightsOf(*session).at("a").toVector<float>()[0], 2 - 15);
  EXPECT_EQ(weightsOf(*session).at("b").toVector<float>()[0], 3 - 1);
}

}  // namespace
}  // namespace abele::test
