// Engines that share an arena.

#include "runtime/arena.hpp"

#include <algorithm>
#include <fstream>

#include "core/limits.hpp"
#include "gcl/Collectives.hpp"
#include "poplin/MatMul.hpp"
#include "popops/ElementWise.hpp"
#include "runtime/backend.hpp"
#include "runtime/timings.hpp"
#include "support/graph_test.hpp"
#include "support/random.hpp"

namespace abele::test {
namespace {

constexpr int replicas = 2;
constexpr std::int64_t width = 64;

/// Two replicas, each with two branches at once. A run adds their results to a variable.
class Accumulator {
 public:
  Accumulator(std::shared_ptr<runtime::Arena> arena, std::int64_t rows)
      : rows_(rows), engine_(build(std::move(arena))) {
    engine_.load(device_);
  }

  std::vector<float> run() {
    engine_.run();
    std::vector<float> total(replicas * rows_ * width);
    engine_.readTensor("total", total.data(), total.data() + total.size());
    return total;
  }

  const runtime::Executor& executor() const { return executorOf(engine_); }
  std::int64_t neededBytes() const {
    return replicas * (executor().compiled().memory.arenaBytes + executor().workspaceBytes());
  }

 private:
  poplar::Engine build(std::shared_ptr<runtime::Arena> arena) const {
    poplar::Graph graph(device_, poplar::replication_factor(replicas));
    Random random(1);
    const poplar::Tensor x = addConstant(graph, random.array(DataType::FLOAT, {rows_, width}), "x");
    const poplar::Tensor total =
        addVariable(graph, DataType::FLOAT, {rows_, width}, {0, 1}, "total");
    std::vector<poplar::program::Program> branches;
    std::vector<poplar::Tensor> results;
    for (int i = 0; i < 2; ++i) {
      const auto w = addConstant(graph, random.array(DataType::FLOAT, {width, width}), "w");
      poplar::program::Sequence steps;
      results.push_back(poplin::matMul(graph, poplin::matMul(graph, x, w, steps), w, steps));
      branches.push_back(steps);
    }
    poplar::program::Sequence steps{inParallel(branches)};
    const poplar::Tensor own = popops::add(graph, results[0], results[1], steps);
    popops::addInPlace(graph, total,
                       gcl::allReduceCrossReplica(graph, own, gcl::CollectiveOperator::ADD, steps),
                       steps);
    graph.createHostRead("total", total);
    return engineIn(
        std::move(arena), graph, steps,
        {{"abele.threads", "4"}, {"abele.packConstants", "true"}, {"debug.instrument", "true"}});
  }

  poplar::Device device_{poplar::Target::createCPUTarget(true, replicas)};
  std::int64_t rows_;
  poplar::Engine engine_;
};

std::int64_t mappedBytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmSize:") continue;
  std::int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

TEST(SharedArena, GivesTheResultsOfSeparateOnes) {
  const auto arena = newArena();
  std::vector<Accumulator> sharing;
  std::vector<Accumulator> alone;
  std::int64_t largest = 0;
  for (const std::int64_t rows : {8, 300, 20, 3000, 3001}) {
    largest = std::max(largest, sharing.emplace_back(arena, rows).neededBytes());
    alone.emplace_back(newArena(), rows);
    for (std::size_t i = 0; i < sharing.size(); ++i) {
      EXPECT_TRUE(sharing[i].run() == alone[i].run()) << "engine " << i << " after " << rows;
    }
    EXPECT_EQ(arena->bytes(), largest);
  }
}

TEST(SharedArena, KeepsTimingsAndPackedWeightsWhenItMoves) {
  const auto arena = newArena();
  Accumulator small(arena, 8);
  small.run();
  const auto before = small.executor().timings()->entries();
  const std::int64_t packed = small.executor().packedBytes();
  const std::byte* const place = arena->temporaries();
  const Accumulator large(arena, 3000);
  ASSERT_NE(arena->temporaries(), place);
  small.run();

  const auto& after = small.executor().timings()->entries();
  ASSERT_EQ(after.size(), before.size());
  EXPECT_EQ(before.front().runs, 1);
  for (std::size_t i = 0; i < after.size(); ++i) EXPECT_EQ(after[i].runs, 2 * before[i].runs);
  EXPECT_GT(packed, 0);
  EXPECT_EQ(small.executor().packedBytes(), packed);
}

TEST(SharedArena, HoldsTheMemoryOfTheLargestNeedAlone) {
  constexpr std::int64_t unit = 16 << 20;
  const std::int64_t mapped = mappedBytes();
  const std::int64_t held = heldMemory();
  runtime::Arena arena;
  // The most temporaries and the most scratch are not needed together.
  for (const runtime::Arena::Need need : {runtime::Arena::Need{unit, unit},
                                          {3 * unit, unit},
                                          {unit, 3 * unit},
                                          {2 * unit, 2 * unit}}) {
    arena.reserve(need);
    std::fill_n(arena.temporaries(), need.temporaries, std::byte{1});
    std::fill_n(arena.scratch(need), need.scratch, std::byte{2});
    EXPECT_EQ(arena.temporaries()[need.temporaries - 1], std::byte{1});
    EXPECT_NEAR(mappedBytes() - mapped, need.temporaries + need.scratch, unit / 2.0);
    EXPECT_NEAR(heldMemory() - held, need.temporaries + need.scratch, unit / 2.0);
  }
  arena.release();
  EXPECT_LT(heldMemory() - held, unit / 2);
}

TEST(SharedArena, MapsLittleMoreThanItHoldsAsItGrows) {
  constexpr std::int64_t unit = 16 << 20;
  const std::int64_t mapped = mappedBytes();
  runtime::Arena arena;
  for (std::int64_t bytes = unit / 16 + 64; bytes < 8 * unit; bytes *= 3) {
    arena.reserve({.temporaries = bytes});
    std::fill_n(arena.temporaries(), bytes, std::byte{1});
    EXPECT_NEAR(mappedBytes() - mapped, bytes, unit / 2.0);
  }
}

TEST(SharedArena, StillServesItsEnginesAfterItHasFailedToGrow) {
  const auto arena = newArena();
  Accumulator sharing(arena, 300);
  EXPECT_THROW(arena->reserve({.temporaries = std::int64_t{1} << 50}), OutOfMemory);
  EXPECT_TRUE(sharing.run() == Accumulator(newArena(), 300).run());
}

}  // namespace
}  // namespace abele::test
