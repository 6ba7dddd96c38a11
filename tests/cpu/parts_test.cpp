// Steps that run part by part give the bits of those that run whole, in less memory.

#include <gtest/gtest.h>

#include "program/print.hpp"
#include "support/machine.hpp"
#include "support/random.hpp"

namespace abele::test {
namespace {

using program::Builder;
using program::Opcode;
using program::View;
using enum DataType;

class Parts : public testing::Test {
 protected:
  View given(const Shape& shape) { return machine.variable(random.array(FLOAT, shape)); }

  View apply(Builder& b, Opcode opcode, const View& x, const View& y) {
    program::Expression e;
    View out = machine.hidden(FLOAT, x.shape());
    b.map(e, {e.apply(opcode, {e.input(0, FLOAT), e.input(1, FLOAT)})},
          {x, y.broadcastTo(x.shape())}, {out}, "map");
    return out;
  }

  /// All of the program must become one step. Returns the bytes of its arena.
  std::int64_t checkAgainstWholeSteps(const View& result, int threads, std::int64_t cacheBytes) {
    machine.load(threads, {.optimise = false}).run(0);
    const Array expected = machine.read(result);
    runtime::Executor& executor =
        machine.load(threads, {.threads = threads, .cacheBytes = cacheBytes});
    const program::Module& module = executor.compiled().module;
    EXPECT_TRUE(module.programs[0].size() == 1 && module.programs[0][0].as<program::Parts>())
        << toString(module);
    for (int run = 0; run < 2; ++run) {
      executor.run(0);
      EXPECT_TRUE(sameBits(machine.read(result), expected));
    }
    return executor.compiled().memory.arenaBytes;
  }

  Machine machine;
  Random random{0};
};

TEST_F(Parts, TakeImagesThroughAConvolutionItsBiasAndAPool) {
  // One image alone has too few tiles for Winograd's method, which the batch uses.
  const Shape shape{12, 20, 20, 16};
  const View result = machine.zeros(FLOAT, {12, 10, 10, 16});
  machine.add([&](Builder& b) {
    const View y = machine.hidden(FLOAT, shape);
    b.compute(program::Conv{.window = {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}},
              {given(shape), given({3, 3, 16, 16})}, {y}, "conv");
    b.compute(program::Pool{.window = {{2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}}},
              {apply(b, Opcode::Add, y, given({16}))}, {result}, "pool");
  });
  constexpr std::int64_t image = std::int64_t{20} * 20 * 16 * sizeof(float);
  for (const int threads : {1, 2, 3}) {
    EXPECT_EQ(checkAgainstWholeSteps(result, threads, 3 * image), threads * image);
  }
}

TEST_F(Parts, HoldOneBlockOfAttentionScoresOnEachThread) {
  const Shape scores{2, 3, 96, 96};
  const auto heads = [&] { return given({2, 96, 3, 8}).permute({0, 2, 1, 3}); };
  const View result = machine.zeros(FLOAT, {2, 3, 96, 8});
  machine.add([&](Builder& b) {
    const View product = machine.hidden(FLOAT, scores);
    b.compute(program::MatMul{}, {heads(), heads().permute({0, 1, 3, 2})}, {product}, "scores");
    const View masked = apply(b, Opcode::Add, product, given({96, 96}));
    const View sums = machine.hidden(FLOAT, {2, 3, 96});
    b.reduce(program::Reducer::Add, masked, {3}, sums, "sums");
    const View shares = apply(b, Opcode::Divide, masked, sums.reshape({2, 3, 96, 1}));
    b.compute(program::MatMul{}, {shares, heads()}, {result}, "mix");
  });
  constexpr std::int64_t halfAHead = std::int64_t{48} * 96 * sizeof(float);
  EXPECT_LT(checkAgainstWholeSteps(result, 2, 5 * halfAHead), 3 * halfAHead);
}

}  // namespace
}  // namespace abele::test
