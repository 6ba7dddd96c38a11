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
  View given(const Shape& shape) { return machine.variable(random.array(type, shape)); }

  View apply(Builder& b, Opcode opcode, const View& x, const View& y) {
    program::Expression e;
    View out = machine.hidden(type, x.shape());
    b.map(e, {e.apply(opcode, {e.input(0, type), e.input(1, type)})}, {x, y.broadcastTo(x.shape())},
          {out}, "map");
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
  DataType type = FLOAT;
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

/// Some types have kernels of their own, and each of those must follow the part that it runs.
class PartsOfEachType : public Parts, public testing::WithParamInterface<DataType> {
 protected:
  PartsOfEachType() { type = GetParam(); }

  View computed(Builder& b, const program::Operation& operation, const std::vector<View>& inputs,
                const Shape& shape) {
    View out = machine.hidden(type, shape);
    b.compute(operation, inputs, {out}, "step");
    return out;
  }

  std::int64_t bytes = static_cast<std::int64_t>(sizeOf(GetParam()));
};

TEST_P(PartsOfEachType, GoThroughConvolutionsAndPoolsAndBack) {
  using program::Conv;
  using program::Pool;
  const Shape whole{6, 16, 16, 32};
  const Shape halved{6, 8, 8, 32};
  const program::Window tiles{{2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}};
  const program::Window overlaps{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
  const View result = machine.zeros(type, whole);
  machine.add([&](Builder& b) {
    const View filters = given({3, 3, 32, 32});
    View x = computed(b, Conv{.window = overlaps}, {given(whole), filters}, whole);
    const View maxima = computed(b, Pool{.window = tiles}, {x}, halved);
    x = computed(b, Pool{.window = tiles, .gradient = true}, {given(halved), x, maxima}, whole);
    const View near = computed(b, Pool{.window = overlaps}, {x}, whole);
    x = computed(b, Pool{.window = overlaps, .gradient = true}, {given(whole), x, near}, whole);
    b.compute(Conv{.pass = Conv::Pass::InputGradient, .window = overlaps}, {x, filters}, {result},
              "back");
  });
  for (const int threads : {1, 2, 3}) checkAgainstWholeSteps(result, threads, (64 << 10) * bytes);
}

TEST_P(PartsOfEachType, GoThroughAProductAndACostlyFunction) {
  // A part is so large that 16-bit values are looked up in a table.
  const Shape shape{4096, 64};
  const View result = machine.zeros(type, shape);
  machine.add([&](Builder& b) {
    const View product = computed(b, program::MatMul{}, {given({4096, 8}), given({8, 64})}, shape);
    program::Expression e;
    const auto wave = e.apply(Opcode::Sin, {e.apply(Opcode::Tanh, {e.input(0, type)})});
    b.map(e, {wave}, {product}, {result}, "function");
  });
  checkAgainstWholeSteps(result, 2, (512 << 10) * bytes);
}

INSTANTIATE_TEST_SUITE_P(, PartsOfEachType, testing::Values(FLOAT, DOUBLE, FLOAT16, BFLOAT16));

}  // namespace
}  // namespace abele::test
