#include <gmock/gmock.h>

#include <array>
#include <stdexcept>

#include "core/error.hpp"
#include "cpu/threads.hpp"
#include "support/machine.hpp"
#include "support/random.hpp"

namespace abele::test {
namespace {

using program::Builder;
using program::Expression;
using program::Opcode;
using program::View;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// out = opcode(in, constant).
void apply(Builder& builder, Opcode opcode, const View& in, double constant, const View& out) {
  Expression e;
  const auto result = e.apply(opcode, {e.input(0, in.type()), e.constant(constant, in.type())});
  builder.map(e, {result}, {in}, {out}, "apply");
}

TEST(Executor, KeepsVariablesBetweenRunsUntilReset) {
  Machine machine;
  const View given = machine.variable(Array::of<float>({2}, {1, 2}));
  const View zero = machine.zeros(DataType::INT32, {});
  machine.add([&](Builder& b) {
    apply(b, Opcode::Multiply, given, 3, given);
    apply(b, Opcode::Add, zero, 1, zero);
  });
  runtime::Executor& executor = machine.load();
  executor.run(0);
  executor.run(0);
  EXPECT_THAT(machine.values<float>(given), ElementsAre(9, 18));
  EXPECT_THAT(machine.values<int>(zero), ElementsAre(2));
  executor.reset();
  EXPECT_THAT(machine.values<float>(given), ElementsAre(1, 2));
  EXPECT_THAT(machine.values<int>(zero), ElementsAre(0));
}

TEST(Executor, WorksOnAnExternalInItsOwnMemory) {
  const Array shared = Array::of<float>({2}, {1, 2});
  Machine machine;
  const View external = machine.variable(shared, Machine::Kind::External);
  machine.add([&](Builder& b) { apply(b, Opcode::Add, external, 1, external); });
  runtime::Executor& executor = machine.load();
  shared.data<float>()[0] = 10;
  executor.run(0);
  executor.reset();
  EXPECT_THAT(shared.toVector<float>(), ElementsAre(11, 3));
}

TEST(Executor, RunsNestedLoops) {
  Machine machine;
  const View turns = machine.zeros(DataType::INT32, {});
  const View tests = machine.zeros(DataType::INT32, {});
  const View value = machine.variable(Array::of<float>({}, {1}));
  const View more = machine.hidden(DataType::BOOL, {});
  machine.run([&](Builder& b) {
    b.whileTrue(
        [&](Builder& test) {
          apply(test, Opcode::Add, tests, 1, tests);
          apply(test, Opcode::Less, turns, 3, more);
        },
        more,
        [&](Builder& body) {
          apply(body, Opcode::Add, turns, 1, turns);
          body.repeat(
              2, [&](Builder& in) { apply(in, Opcode::Multiply, value, 2, value); }, "twice");
        },
        "loop");
  });
  EXPECT_THAT(machine.values<int>(tests), ElementsAre(4));
  EXPECT_THAT(machine.values<float>(value), ElementsAre(64));
}

TEST(Executor, SwitchesToTheMatchingCaseOrTheDefault) {
  Machine machine;
  const View control = machine.zeros(DataType::INT8, {});
  const View out = machine.zeros(DataType::FLOAT, {});
  const auto set = [&](double value) {
    return [&, value](Builder& b) { b.fill(out, value, "set"); };
  };
  machine.add([&](Builder& b) { b.switchOn(control, {5, -1}, {set(10), set(20), set(30)}, "s"); });
  runtime::Executor& executor = machine.load();
  for (const auto& [given, expected] : {std::pair{5, 10}, {-1, 20}, {0, 30}}) {
    machine.write(control, Array::of<int>({}, {given}));
    executor.run(0);
    EXPECT_THAT(machine.values<int>(out), ElementsAre(expected));
  }
}

TEST(Executor, HandsTheHostDenseOperands) {
  Machine machine;
  const View in = machine.variable(Array::of<int>({2, 2}, {1, 2, 3, 4}));
  const View out = machine.zeros(DataType::INT32, {4});
  machine.add([&](Builder& b) { b.hostCall({7}, {in.permute({1, 0})}, {out.reverse(0)}, "call"); });
  machine.load().run(0, [](std::int64_t function, auto inputs, auto outputs) {
    EXPECT_EQ(function, 7);
    std::copy_n(inputs[0], 4 * sizeof(int), outputs[0]);
  });
  EXPECT_THAT(machine.values<int>(out), ElementsAre(4, 2, 3, 1));
}

TEST(Executor, StaysUsableAfterAnError) {
  Machine machine;
  const View count = machine.zeros(DataType::INT32, {});
  machine.add([&](Builder& b) {
    b.hostCall({}, {}, {}, "stream");
    apply(b, Opcode::Add, count, 1, count);
  });
  runtime::Executor& executor = machine.load();
  EXPECT_THROW(executor.run(0, [](auto...) { throw std::domain_error("host"); }),
               std::domain_error);
  EXPECT_THAT([&] { executor.run(0); },
              ThrowsMessage<Error>(HasSubstr("stream: the program calls the host")));
  EXPECT_THAT([&] { executor.run(1); }, ThrowsMessage<Error>(HasSubstr("there is no program 1")));
  executor.run(0, [](auto...) {});
  EXPECT_THAT(machine.values<int>(count), ElementsAre(1));
}

TEST(Executor, ReadsAndWritesViewsOfSeveralPieces) {
  Machine machine;
  const View a = machine.zeros(DataType::INT16, {2, 2});
  const View b = machine.zeros(DataType::INT16, {2, 1});
  const View joined = concat(std::array{a.permute({1, 0}), b.reverse(0)}, 1);
  machine.load();
  machine.write(joined, Array::of<int>({2, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_THAT(machine.values<int>(a), ElementsAre(1, 4, 2, 5));
  EXPECT_THAT(machine.values<int>(b), ElementsAre(6, 3));
  EXPECT_THAT(machine.values<int>(joined), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Executor, ReadsAndWritesPermutedLayouts) {
  Random random(1);
  for (int trial = 0; trial < 60; ++trial) {
    const DataType type = random.oneOf(
        std::array{DataType::UINT8, DataType::INT16, DataType::FLOAT, DataType::DOUBLE});
    const Shape shape{random.between(1, 3), random.oneOf(Shape{3, 9, 67, 80, 128}),
                      random.oneOf(Shape{2, 8, 21, 130})};
    const Axes order = random.permutation(3);
    Machine machine;
    const View stored = machine.zeros(type, pick(shape, order));
    const View view = stored.permute(inversePermutation(order));
    const Array values = random.array(type, shape, 0, 250);
    machine.load(2);
    machine.write(view, values);
    ASSERT_TRUE(sameBits(machine.read(view), values));

    const Shape strides = view.asRegion()->strides;
    const std::vector<double> memory = machine.values<double>(stored);
    const std::vector<double> expected = values.toVector<double>();
    for (std::int64_t i = 0; i < values.size(); ++i) {
      const std::int64_t offset = i / (shape[1] * shape[2]) * strides[0] +
                                  i / shape[2] % shape[1] * strides[1] + i % shape[2] * strides[2];
      ASSERT_EQ(memory[offset], expected[i]) << fmt::format("{} in order {}", shape, order);
    }
  }
}

}  // namespace
}  // namespace abele::test
