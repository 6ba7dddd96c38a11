// Prune and CallOp on hand-built graphs, and the rest of what PopART's tests include.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "graph/ir/operator.hpp"
#include "graph/ir/registry.hpp"
#include "graph/lowering/executable.hpp"
#include "popart/op/call.hpp"
#include "popart/transforms/prune.hpp"
#include "poplar/internals.hpp"
#include "random_util.hpp"
#include "testdevice.hpp"
#include "testutil/test_graphs/graph_test_models.hpp"

namespace abele {
namespace {

using popart::CallOp;
using popart::OpId;
using testing::ElementsAre;

std::vector<std::string> scheduledNames(const popart::Ir& ir) {
  std::vector<std::string> names;
  for (const Op* op : ir.getOpSchedule()) names.push_back(op->name());
  return names;
}

TEST(GraphTestModel1, KeepsItsOrderAndItsUpdatesWhenPruned) {
  GraphTestModel1 model;
  popart::Ir& ir = model.getIr();
  EXPECT_THAT(scheduledNames(ir), ElementsAre("Slice1", "Slice2", "Slice0", "Call1", "Concat",
                                              "Call0", "AddLhsInplace"));
  EXPECT_TRUE(popart::Prune().apply(ir.getMainGraph()));
  EXPECT_THAT(scheduledNames(ir),
              ElementsAre("Slice2", "Slice0", "Concat", "Call0", "AddLhsInplace"));
  EXPECT_FALSE(popart::Prune().apply(ir.getMainGraph()));
}

TEST(GraphTestModel1, Runs) {
  GraphTestModel1 model;
  popart::Ir& ir = model.getIr();
  ir.setDataFlow({1});
  Parameters parameters;
  Executable executable(ir, parameters, newArena());
  popart::StepIO io({}, {});
  executable.run(io);
  EXPECT_THAT(parameters.read("t0").rows(3, 4).toVector<int>(), ElementsAre(12, 12, 12, 12));
  EXPECT_THAT(parameters.read("t4").rows(2, 3).toVector<int>(), ElementsAre(20, 22, 24, 26));
}

class Pruning : public testing::Test {
 protected:
  static Value inputOf(Graph& graph) {
    return graph.inputs.emplace_back(graph.addTensor({}, TensorType::Stream, {"FLOAT", {2}}));
  }

  /// Adds an op that overwrites x.
  static OpId overwrite(Value x) {
    static const Operator definition{
        .name = "Overwrite", .infer = likeInput, .modifiesInput = true};
    return instantiate(x.graph(), definition, 1, x, {}, 1)[0]->getProducer()->id;
  }

  /// Adds a call whose result nothing needs.
  OpId callOf(const Graph& callee) { return CallOp::add(main_, callee, {x_.get()})->id; }

  static bool survives(Graph& graph, OpId op) {
    popart::Prune().apply(graph);
    return graph.getOps().contains(op);
  }

  void SetUp() override {
    named(-x_, "anchor");
    ir_.setDataFlow({1, std::vector<TensorId>{"anchor", "inner"}});
  }

  popart::Ir ir_;
  Graph& main_ = ir_.getMainGraph();
  Value x_ = inputOf(main_);
  Graph& callee_ = ir_.createGraph("callee");
  Value argument_ = inputOf(callee_);
};

TEST_F(Pruning, DropsAWriteThatNothingCanRead) {
  EXPECT_FALSE(survives(main_, overwrite(exp(x_))));
}

TEST_F(Pruning, KeepsAWriteToAViewOfWhatIsReadLater) {
  const Value y = exp(x_);
  const OpId write = overwrite(slice(y, 0, 0, 1));
  named(abs(y), "inner");
  EXPECT_TRUE(survives(main_, write));
}

TEST_F(Pruning, KeepsAWriteToWhatAKeptOpMakes) {
  const Value y = exp(x_);
  named(abs(y), "inner");
  EXPECT_TRUE(survives(main_, overwrite(y)));
}

TEST_F(Pruning, KeepsAWriteToAnInputOnlyIfACallerDeclaresIt) {
  callee_.outputs = {(-argument_).get()};
  callOf(callee_);
  EXPECT_FALSE(survives(callee_, overwrite(argument_)));
  CallOp::add(main_, callee_, {x_.get()}, {0});
  EXPECT_TRUE(survives(callee_, overwrite(argument_)));
}

TEST_F(Pruning, KeepsACallOfAGraphThatHoldsAnAnchor) {
  const Value result = exp(argument_);
  EXPECT_FALSE(survives(main_, callOf(callee_)));
  named(result, "inner");
  EXPECT_TRUE(survives(main_, callOf(callee_)));
}

TEST_F(Pruning, KeepsACallOfAnOpThatMayNotBePruned) {
  exp(argument_)->getProducer()->pruneable = false;
  EXPECT_TRUE(survives(main_, callOf(callee_)));
}

TEST_F(Pruning, KeepsACallOfACallOfASideEffect) {
  emit(callee_, "RemoteStore", argument_, {{"bufferid", 0}}, 0);
  Graph& outer = ir_.createGraph("outer");
  CallOp::add(outer, callee_, {inputOf(outer).get()});
  EXPECT_TRUE(survives(main_, callOf(outer)));
}

TEST_F(Pruning, RefusesToRemoveEveryOp) {
  ir_.setDataFlow({1});
  EXPECT_THROW(popart::Prune().apply(main_), Error);
}

TEST(TestDevice, HasTheTypeAndTheIpusThatWereAskedFor) {
  const auto device = createTestDevice(popart::parseTestDeviceType("IpuModel21"), 2);
  EXPECT_EQ(device->getType(), popart::DeviceType::IpuModel);
  EXPECT_EQ(device->getNumIpus(), 2);
  EXPECT_EQ(createTestDevice(TEST_TARGET)->getType(), popart::DeviceType::Cpu);
  EXPECT_THROW(popart::parseTestDeviceType("Gpu"), Error);
}

TEST(RandomString, IsNewEachTime) {
  EXPECT_THAT(popart::randomString(20), testing::MatchesRegex("[a-z]{20}"));
  EXPECT_NE(popart::randomString(20), popart::randomString(20));
}

}  // namespace
}  // namespace abele
