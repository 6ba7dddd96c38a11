// Of the values that one Map stores for much later, those that follow from another are not kept.

#include <gtest/gtest.h>

#include "support/machine.hpp"
#include "support/random.hpp"

namespace abele::test {
namespace {

using program::Builder;
using program::Opcode;
using program::View;

constexpr std::int64_t size = 1 << 15;

/// A sum and its sigmoid are read together after `between` bytes of other work. Returns how many
/// such values the arena holds.
std::int64_t valuesKept(DataType type, std::int64_t between, bool changesTheSum = false) {
  Random random(0);
  Machine machine;
  const View result = machine.zeros(type, {size});
  machine.add([&](Builder& b) {
    const auto apply = [&](Opcode opcode, const std::vector<View>& inputs, const View& output) {
      program::Expression e;
      std::vector<program::Expression::Id> operands;
      operands.reserve(inputs.size());
      while (operands.size() < inputs.size())
        operands.push_back(e.input(std::ssize(operands), type));
      b.map(e, {e.apply(opcode, operands)}, inputs, {output}, "");
    };
    const View terms = machine.variable(random.array(type, {2, size}));
    const auto term = [&](int i) { return terms.slice(0, i, i + 1).reshape({size}); };
    const View sum = machine.hidden(type, {size});
    const View sigmoid = machine.hidden(type, {size});
    apply(Opcode::Add, {term(0), term(1)}, sum);
    apply(Opcode::Sigmoid, {sum}, sigmoid);
    b.fill(terms, 0, "holds the two Maps back");
    b.fill(machine.zeros(DataType::UINT8, {between}), 1, "other work");
    if (changesTheSum) b.fill(sum.slice(0, 0, 1), 7, "");
    apply(Opcode::Multiply, {sum, sigmoid}, result);
  });
  machine.load(1, {.optimise = false}).run(0);
  const Array expected = machine.read(result);
  runtime::Executor& executor = machine.load(1, {.cacheBytes = 1 << 30});
  executor.run(0);
  EXPECT_TRUE(sameBits(machine.read(result), expected));
  return executor.compiled().memory.arenaBytes / (size * static_cast<std::int64_t>(sizeOf(type)));
}

TEST(Recomputation, SparesAValueThatWaitsLong) {
  for (const DataType type : {DataType::FLOAT, DataType::FLOAT16, DataType::BFLOAT16}) {
    EXPECT_EQ(valuesKept(type, 40 << 20), 1);
  }
}

TEST(Recomputation, KeepsAValueThatStaysInTheCache) {
  EXPECT_EQ(valuesKept(DataType::FLOAT, 64), 2);
}

TEST(Recomputation, KeepsAValueWhoseSourceChanges) {
  EXPECT_EQ(valuesKept(DataType::FLOAT, 40 << 20, /*changesTheSum=*/true), 2);
}

}  // namespace
}  // namespace abele::test
