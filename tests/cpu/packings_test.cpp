// Packed weights that are kept, and subnormals that are flushed.

#include <gmock/gmock.h>

#include <limits>

#include "support/machine.hpp"
#include "support/random.hpp"

namespace abele::test {
namespace {

using program::Builder;
using program::Conv;
using program::View;
using enum DataType;

/// What `result` holds after each of two runs, with new values of `changing` for the second.
std::vector<std::string> twoRuns(runtime::Executor& executor, const View& changing,
                                 const View& result) {
  std::vector<std::string> seen;
  Random random(1);
  for (int run = 0; run < 2; ++run) {
    executor.run(0);
    executor.read(result, seen.emplace_back(result.size() * sizeOf(result.type()), ' ').data());
    executor.write(changing, random.array(changing.type(), changing.shape()).bytes());
  }
  return seen;
}

void expectKeepingChangesNoBit(const Machine& machine, const View& input, const View& result,
                               int threads) {
  const auto plain = machine.newExecutor({.threads = threads});
  const auto keeping = machine.newExecutor({.threads = threads, .packsConstants = true});
  EXPECT_EQ(plain->packedBytes(), 0);
  EXPECT_GT(keeping->packedBytes(), 0);
  EXPECT_TRUE(twoRuns(*plain, input, result) == twoRuns(*keeping, input, result));
}

TEST(Packings, OfAConstantMatrixChangeNoBit) {
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const DataType type = random.oneOf(std::array{FLOAT, FLOAT, DOUBLE, FLOAT16});
    const Shape size{random.between(2, 40), random.between(2, 400), random.between(2, 300)};
    Machine machine;
    const View a = machine.variable(random.array(type, {size[0], size[1]}));
    View b = machine.variable(random.array(type, {size[1], size[2]}), Machine::Kind::Constant);
    if (random.chance(0.5)) b = b.reshape({size[2], size[1]}).permute({1, 0});
    const View c = machine.zeros(type, {size[0], size[2]});
    machine.add([&](Builder& builder) { builder.compute(program::MatMul{}, {a, b}, {c}, ""); });
    expectKeepingChangesNoBit(machine, a, c, 1 + seed % 3);
  }
}

TEST(Packings, OfConstantFiltersChangeNoBit) {
  // With 5 channels the method is the direct one, and with 17 Winograd's.
  for (const std::int64_t channels : {5, 17}) {
    Random random(channels);
    Machine machine;
    const Shape shape{3, 16, 16, channels};
    const View x = machine.variable(random.array(FLOAT, shape));
    const View w =
        machine.variable(random.array(FLOAT, {3, 3, channels, channels}), Machine::Kind::Constant);
    const View y = machine.hidden(FLOAT, shape);
    const View z = machine.zeros(FLOAT, shape);
    const program::Window window{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
    machine.add([&](Builder& builder) {
      builder.compute(Conv{Conv::Pass::Forward, window}, {x, w}, {y}, "");
      builder.compute(Conv{Conv::Pass::InputGradient, window}, {y, w}, {z}, "");
    });
    expectKeepingChangesNoBit(machine, x, z, 2);
  }
}

TEST(Packings, OfRecurrentWeightsFollowTheirChanges) {
  Machine machine;
  const View state = machine.variable(Array::of<float>({2, 2}, {1, 0, 0, 1}));
  const View w = machine.variable(Array::of<float>({2, 2}, {1, 1, 0, 1}));
  const auto fourTimes = [&](Builder& builder) {
    View x = state;
    for (int i = 0; i < 4; ++i) {
      const View y = i == 3 ? state : machine.hidden(FLOAT, {2, 2});
      builder.compute(program::MatMul{}, {std::exchange(x, y), w}, {y}, "");
    }
  };
  machine.add([&](Builder& builder) {
    fourTimes(builder);
    builder.copy(state, w, "update");
    fourTimes(builder);
  });
  // Such matrices add their corners when they are multiplied.
  runtime::Executor& executor = machine.load();
  executor.run(0);
  EXPECT_THAT(machine.values<float>(state), testing::ElementsAre(1, 4 + 4 * 4, 0, 1));
  machine.write(w, Array::of<float>({2, 2}, {1, -5, 0, 1}));
  executor.run(0);
  EXPECT_THAT(machine.values<float>(state), testing::ElementsAre(1, 0, 0, 1));
}

/// Loops, one after another, whose every turn multiplies a state by the loop's own weights. Those
/// are negated after each run of their loop.
View addRecurrences(Machine& machine, int loops, const Shape& batch, bool unrolled) {
  constexpr std::int64_t turns = 3;
  Random random(0);
  const View state = machine.variable(random.array(FLOAT, concatenated(batch, {96, 320})));
  machine.add([&](Builder& builder) {
    for (int loop = 0; loop < loops; ++loop) {
      const View w = machine.variable(random.array(FLOAT, concatenated(batch, {320, 320})));
      const auto apply = [&](Builder& b, program::Opcode opcode, const View& in, const View& out) {
        program::Expression e;
        b.map(e, {e.apply(opcode, {e.input(0, FLOAT)})}, {in}, {out}, "");
      };
      const auto turn = [&](Builder& b) {
        const View product = machine.hidden(FLOAT, state.shape());
        b.compute(program::MatMul{}, {state, w}, {product}, "");
        apply(b, program::Opcode::Tanh, product, state);
      };
      for (int i = 0; i < (unrolled ? turns : 1); ++i)
        builder.repeat(unrolled ? 1 : turns, turn, "");
      apply(builder, program::Opcode::Negate, w, w);
    }
  });
  return state;
}

TEST(Packings, OfALoopLastOneRunOfItInScratch) {
  for (const Shape& batch : {Shape{}, Shape{2}}) {
    for (const int threads : {1, 2}) {
      std::vector<Array> results;
      std::vector<std::int64_t> scratch;
      for (const auto& [loops, unrolled] : {std::pair{1, false}, {6, false}, {6, true}}) {
        Machine machine;
        const View state = addRecurrences(machine, loops, batch, unrolled);
        runtime::Executor& executor =
            machine.load(threads, {.optimise = !unrolled, .threads = threads});
        for (int run = 0; run < 2; ++run) executor.run(0);
        results.push_back(machine.read(state));
        scratch.push_back(executor.workspaceBytes());
        EXPECT_EQ(executor.packedBytes(), 0);
      }
      EXPECT_TRUE(sameBits(results[1], results[2]));
      EXPECT_EQ(scratch[0], scratch[1]);
    }
  }
}

TEST(Packings, OfAConstantAreSharedWithinAnArena) {
  Random random(0);
  const Array weights = random.array(FLOAT, {300, 200});
  const auto arena = std::make_shared<runtime::Arena>();
  const auto load = [&](std::int64_t batch) {
    Machine machine;
    const View b = machine.variable(weights, Machine::Kind::Constant).repeat(0, batch);
    const View a = machine.variable(random.array(FLOAT, {batch, 5, 300}));
    const View c = machine.zeros(FLOAT, {batch, 5, 200});
    machine.add([&](Builder& builder) { builder.compute(program::MatMul{}, {a, b}, {c}, ""); });
    auto executor = cpu::backend().load(compiler::compile(machine.module), arena,
                                        {.threads = 1, .packsConstants = true});
    executor->run(0);
    machine.load().run(0);
    Array result(FLOAT, c.shape());
    executor->read(c, result.bytes());
    EXPECT_TRUE(sameBits(result, machine.read(c)));
    return executor;
  };
  auto first = load(3);
  const std::int64_t packed = first->packedBytes();
  EXPECT_GE(packed, weights.byteSize());
  EXPECT_EQ(load(2)->inheritedBytes(), first->workspaceBytes() + packed);
  first.reset();
  EXPECT_LT(load(2)->inheritedBytes(), packed);
}

TEST(Subnormals, AreFlushedOnEveryThreadButNotForTheHost) {
  constexpr std::int64_t size = 1 << 18;
  constexpr float least = std::numeric_limits<float>::min();
  Machine machine;
  const View x = machine.zeros(FLOAT, {size});
  machine.add([&](Builder& builder) {
    builder.fill(x, least, "");
    program::Expression e;
    const auto half =
        e.apply(program::Opcode::Multiply, {e.input(0, FLOAT), e.constant(0.5, FLOAT)});
    builder.map(e, {half}, {x}, {x}, "");
    builder.hostCall({}, {}, {}, "");
  });
  for (const bool flush : {true, false}) {
    const auto executor = machine.newExecutor({.threads = 2, .flushesSubnormals = flush});
    volatile float onTheHost = least;
    executor->run(0, [&](auto...) { onTheHost = onTheHost / 2; });
    EXPECT_GT(onTheHost, 0);
    std::vector<float> values(size);
    executor->read(x, values.data());
    EXPECT_EQ(std::ranges::count(values, flush ? 0 : least / 2), size);
  }
}

}  // namespace
}  // namespace abele::test
