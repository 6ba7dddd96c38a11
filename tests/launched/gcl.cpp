// Each rank runs its part of six replicas, and compares it with all six in one process.

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "abele/ranks.hpp"
#include "gcl/Collectives.hpp"
#include "poplar/Engine.hpp"
#include "poplar/internals.hpp"
#include "popops/Cast.hpp"
#include "popops/ElementWise.hpp"
#include "runtime/arena.hpp"

namespace {

using gcl::CollectiveOperator;
using gcl::CommGroup;
using gcl::CommGroupType;
using poplar::Graph;
using poplar::Tensor;
using poplar::program::Sequence;
using Floats = std::vector<float>;
using Work = std::function<Tensor(Graph&, const Tensor&, Sequence&)>;

constexpr int replicas = 6;
constexpr int size = 7;

/// The results of replicas [first, first + count). Element i of replica r's input is 7r + i.
Floats run(const Work& work, int first, int count) {
  const poplar::Device device(poplar::Target::createCPUTarget(true, replicas));
  Graph graph(device, poplar::replication_factor(replicas));
  const Floats places{0, 1, 2, 3, 4, 5, 6};
  const Tensor place = graph.addConstant(poplar::FLOAT, {size}, places.data());
  const Tensor index = graph.addReplicationIndexConstant();
  graph.setTileMapping(place, 0);
  graph.setTileMapping(index, 0);
  Sequence program;
  const Tensor replica = popops::cast(graph, index, poplar::FLOAT, program);
  const Tensor input =
      popops::add(graph, place, popops::mul(graph, replica, float{size}, program), program);
  const Tensor output = popops::cast(graph, work(graph, input, program), poplar::FLOAT, program);
  graph.createHostRead("output", output);

  poplar::OptionFlags options;
  if (count < replicas) {
    options.set("target.firstRuntimeReplica", std::to_string(first));
    options.set("target.numberRuntimeReplica", std::to_string(count));
  }
  const auto arena = abele::newArena();
  poplar::Engine engine = abele::engineIn(arena, graph, program, options);
  engine.loadAndRun(device);
  // One rank binds its kernels again, and the others do not.
  if (abele::rank() == 1) arena->reserve({.temporaries = 4 << 20});
  engine.run();
  Floats results(count * output.numElements());
  engine.readTensor("output", results.data(), results.data() + results.size());
  return results;
}

Floats runOwnPart(const Work& work) {
  const int count = replicas / abele::rankCount();
  return run(work, abele::rank() * count, count);
}

void expectAsInOneProcess(const Work& work) {
  const Floats own = runOwnPart(work);
  const Floats all = run(work, 0, replicas);
  const auto first = all.begin() + abele::rank() * std::ssize(own);
  EXPECT_EQ(own, Floats(first, first + std::ssize(own)));
}

TEST(Ranks, SumOverAllReplicas) {
  ASSERT_GT(abele::rankCount(), 1);
  const Floats sums = runOwnPart([](Graph& graph, const Tensor& x, Sequence& program) {
    return gcl::allReduceCrossReplica(graph, x, CollectiveOperator::ADD, program);
  });
  for (int i = 0; i < std::ssize(sums); ++i) EXPECT_EQ(sums[i], 105 + replicas * (i % size));
}

class InGroups : public testing::TestWithParam<CommGroup> {};

TEST_P(InGroups, AllReduce) {
  using enum CollectiveOperator;
  for (const poplar::Type& type : {poplar::FLOAT, poplar::HALF, poplar::INT}) {
    expectAsInOneProcess([&](Graph& graph, const Tensor& x, Sequence& program) {
      std::vector<Tensor> results;
      for (const CollectiveOperator op : {ADD, MAX, type == poplar::INT ? MIN : MEAN, ADD}) {
        results.push_back(popops::cast(graph, x, type, program));
        gcl::allReduceInPlaceCrossReplica(graph, results.back(), op, program, GetParam());
      }
      // Fewer elements than ranks, and they depend on an earlier collective.
      results.push_back(
          gcl::allReduceCrossReplica(graph, results[0].slice(0, 1), ADD, program, GetParam()));
      return concat(results);
    });
  }
}

TEST_P(InGroups, ScatterGatherAndBroadcast) {
  expectAsInOneProcess([](Graph& graph, const Tensor& x, Sequence& program) {
    const Tensor part =
        gcl::reduceScatterCrossReplica(graph, x, CollectiveOperator::ADD, program, GetParam());
    return poplar::concat({part,
                           gcl::allGatherCrossReplica(graph, part, program, GetParam()).flatten(),
                           gcl::broadcastCrossReplica(graph, x, program, GetParam(), 1)});
  });
}

INSTANTIATE_TEST_SUITE_P(Ranks, InGroups,
                         testing::Values(CommGroup(), CommGroup(CommGroupType::CONSECUTIVE, 2),
                                         CommGroup(CommGroupType::ORTHOGONAL, 3)));

TEST(Ranks, CopyRoundARingInALoop) {
  expectAsInOneProcess([](Graph& graph, const Tensor& x, Sequence& program) {
    const Tensor received = graph.clone(x);
    Sequence turn{poplar::program::CrossReplicaCopy(
        x, received, {{0, 1}, {1, 2}, {2, 3}, {3, 4}, {4, 5}, {5, 0}})};
    popops::addInPlace(graph, x, received, turn);
    program.add(poplar::program::Repeat(4, turn));
    return x;
  });
}

TEST(Ranks, RefuseOptionsThatDoNotFitTheJob) {
  const Work nothing = [](Graph&, const Tensor& x, Sequence&) { return x; };
  EXPECT_THROW(run(nothing, 0, 4), poplar::invalid_option);
  EXPECT_THROW(run(nothing, 0, 1), poplar::invalid_option);
  EXPECT_THROW(run(nothing, 1, replicas / abele::rankCount()), poplar::invalid_option);
}

}  // namespace
