// How Map, Gather and Scatter move through memory: strides, blocks, reductions and threads.

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>

#include "core/error.hpp"
#include "cpu/simd.hpp"
#include "support/machine.hpp"
#include "support/random.hpp"

namespace abele::test {
namespace {

using program::Builder;
using program::Expression;
using program::Opcode;
using program::OutOfRange;
using program::Reducer;
using program::View;
using testing::ElementsAre;
using enum DataType;

/// Random integers in a random layout: permuted, reversed, with gaps, and perhaps broadcast.
View strided(Machine& machine, Random& random, DataType type, const Shape& shape, double broadcast,
             double lowest = -9, double highest = 9) {
  const std::int64_t rank = std::ssize(shape);
  const Axes order = random.chance(0.3) ? random.permutation(rank) : axisRange(0, rank);
  Shape held = shape;
  for (std::int64_t& n : held) n = random.chance(broadcast) ? 1 : n;
  Shape padded = held;
  for (std::int64_t& n : padded) n += random.chance(0.15) ? 1 : 0;
  View view = machine.variable(random.array(INT32, pick(padded, order), lowest, highest).as(type))
                  .permute(inversePermutation(order));
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    view = view.slice(axis, 0, held[axis]);
    if (random.chance(0.1)) view = view.reverse(axis);
  }
  return view.broadcastTo(shape);
}

/// Where each element of the view is in its variable.
Shape offsets(const View& view) {
  const program::Region region = *view.asRegion();
  Shape result(view.size(), region.offset);
  for (std::int64_t i = 0; i < view.size(); ++i) {
    for (std::int64_t axis = view.rank(), rest = i; axis-- > 0; rest /= region.shape[axis]) {
      result[i] += rest % region.shape[axis] * region.strides[axis];
    }
  }
  return result;
}

std::vector<double> initialMemory(const Machine& machine, const View& view) {
  return machine.module.variables[view.pieces()[0].variable].data.toVector<double>();
}

std::vector<double> initialValues(const Machine& machine, const View& view) {
  const std::vector<double> memory = initialMemory(machine, view);
  std::vector<double> values;
  for (const std::int64_t offset : offsets(view)) values.push_back(memory[offset]);
  return values;
}

/// All of the view's variable, so that a stray write shows.
std::vector<double> memory(const Machine& machine, const View& view) {
  const program::VariableId id = view.pieces()[0].variable;
  return machine.values<double>(
      View(program::Region::dense(id, view.type(), {machine.module.variables[id].size})));
}

Shape awkwardShape(Random& random, std::int64_t mostElements) {
  while (true) {
    Shape shape(random.between(1, 3));
    for (std::int64_t& n : shape)
      n = random.oneOf(Shape{1, 2, 3, 10, 16, 33, 48, 128, 700, 1100, 2048});
    if (elementCount(shape) <= mostElements) return shape;
  }
}

void useAnyTarget(Random& random) {
  hwy::SetSupportedTargetsForTest(0);
  hwy::SetSupportedTargetsForTest(random.oneOf(hwy::SupportedAndGeneratedTargets()));
}

class Strides : public testing::Test {
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

TEST_F(Strides, MapWalksEachOperandItsOwnWay) {
  for (int seed = 0; seed < 200; ++seed) {
    Random random(seed);
    useAnyTarget(random);
    Machine machine;
    const DataType type = random.oneOf(std::array{FLOAT, FLOAT, FLOAT16, DOUBLE, INT8, INT64});
    const Shape shape = awkwardShape(random, 8000);
    std::vector<View> in;
    for (const double broadcast : {0.0, 0.5, 0.5})
      in.push_back(strided(machine, random, type, shape, broadcast));
    const View out = random.chance(0.4) ? in[0] : strided(machine, random, type, shape, 0);
    const View copy = strided(machine, random, type, shape, 0);

    std::vector<double> expected = initialMemory(machine, out);
    const std::array values{initialValues(machine, in[0]), initialValues(machine, in[1]),
                            initialValues(machine, in[2])};
    const Shape places = offsets(out);
    for (std::size_t i = 0; i < places.size(); ++i)
      expected[places[i]] = values[0][i] - values[1][i] * values[2][i];

    Expression e;
    const auto product = e.apply(Opcode::Multiply, {e.input(1, type), e.input(2, type)});
    const auto difference = e.apply(Opcode::Subtract, {e.input(0, type), product});
    const std::int64_t copied = random.below(3);
    const auto original = e.input(copied, type);
    machine.run([&](Builder& b) { b.map(e, {difference, original}, in, {out, copy}, "map"); }, 3);
    ASSERT_EQ(memory(machine, out), expected) << "seed " << seed;
    ASSERT_EQ(machine.values<double>(copy), values[copied]) << "seed " << seed;
  }
}

TEST_F(Strides, AnIndexVariableCounts) {
  Machine machine;
  const View index = machine.index({3, 4}).slice(1, 1, 3).reverse(0).permute({1, 0});
  const View out = machine.zeros(FLOAT, {2, 2, 3});
  machine.run([&](Builder& b) { b.copy(index.repeat(0, 2), out, "iota"); });
  EXPECT_THAT(machine.values<int>(out), ElementsAre(9, 5, 1, 10, 6, 2, 9, 5, 1, 10, 6, 2));
}

/// Zeros that end where a page begins that must not be touched.
Array beforeGuardPage(DataType type, const Shape& shape) {
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const auto bytes = static_cast<std::int64_t>(elementCount(shape) * sizeOf(type));
  const std::int64_t open = roundUp(bytes, page);
  void* start = mmap(nullptr, open + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  expect(mprotect(start, open, PROT_READ | PROT_WRITE) == 0, "pages for the test");
  return {type, shape,
          std::shared_ptr<void>(static_cast<std::byte*>(start) + open - bytes,
                                [=](void*) { munmap(start, open + page); })};
}

TEST_F(Strides, NothingRunsPastTheEndOfAnOperand) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    useAnyTarget(random);
    Machine machine;
    const DataType type = random.oneOf(std::array{FLOAT, FLOAT16, BOOL, INT64});
    const Shape shape = awkwardShape(random, 8000);
    const auto guarded = [&](const Shape& of) {
      return machine.variable(beforeGuardPage(type, of), Machine::Kind::External);
    };
    const View in = guarded(shape);
    const View row = guarded({shape.back()});
    const View out = guarded(shape);
    const View maxima = guarded(Shape(shape.begin() + 1, shape.end()));
    Expression e;
    const auto larger = e.apply(Opcode::Max, {e.input(0, type), e.input(1, type)});
    machine.run([&](Builder& b) {
      b.fill(row, 1, "fill");
      b.map(e, {larger}, {in, row.broadcastTo(shape)}, {out}, "map");
      b.reduce(Reducer::Max, out, {0}, maxima, "reduce");
    });
    ASSERT_EQ(machine.values<int>(maxima), std::vector<int>(maxima.size(), 1));
  }
}

double combine(Reducer reducer, double a, double b) {
  switch (reducer) {
    case Reducer::Add: return a + b;
    case Reducer::Multiply: return a * b;
    case Reducer::Min: return std::min(a, b);
    case Reducer::Max: return std::max(a, b);
    default: return b;
  }
}

TEST_F(Strides, ReducesAnyAxes) {
  for (int seed = 0; seed < 150; ++seed) {
    Random random(seed);
    useAnyTarget(random);
    Machine machine;
    const DataType type = random.oneOf(std::array{FLOAT, FLOAT, FLOAT, BFLOAT16, DOUBLE, INT16});
    const Reducer reducer = random.oneOf(
        std::array{Reducer::Add, Reducer::Add, Reducer::Multiply, Reducer::Min, Reducer::Max});
    const Shape shape = awkwardShape(random, 40'000);
    Axes axes = random.permutation(std::ssize(shape));
    axes.resize(random.between(1, std::ssize(shape)));
    const double limit = reducer == Reducer::Multiply ? 1.9 : 99;
    const View in = strided(machine, random, type, shape, 0.2, -limit,
                            reducer == Reducer::Multiply ? -0.99 : limit);
    Shape keptShape = shape;
    for (const std::int64_t axis : axes) keptShape[axis] = 1;
    const View out = machine.zeros(type, keptShape);

    std::vector<std::optional<double>> totals(out.size());
    const Shape places = offsets(out.broadcastTo(shape));
    const std::vector<double> values = initialValues(machine, in);
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::optional<double>& total = totals[places[i]];
      total = total ? combine(reducer, *total, values[i]) : values[i];
    }
    const Array expected(DOUBLE, keptShape);
    std::ranges::transform(totals, expected.data<double>(), [](auto total) { return *total; });

    const View squeezed = out.reshape(pick(shape, otherAxes(axes, in.rank())));
    machine.run([&](Builder& b) { b.reduce(reducer, in, axes, squeezed, "reduce"); }, 3);
    ASSERT_EQ(machine.values<double>(out),
              (isFloat(type) ? expected : expected.as(INT64)).as(type).toVector<double>())
        << "seed " << seed;
  }
}

TEST(Reduce, GivesTheSameAccurateBitsOnAnyThreadsFusedOrNot) {
  Random random(1);
  for (const Shape& shape : std::vector<Shape>{{1, 200'003, 1},
                                               {1, 9001, 16},
                                               {3, 9000, 3},
                                               {2, 40, 2100},
                                               {9000, 10, 1},
                                               {70, 1500, 1},
                                               {3000, 5, 9}}) {
    Machine machine;
    const Array values = random.array(FLOAT, shape, 0, 1);
    const View in = machine.variable(values);
    const View scale =
        machine.variable(Array::of<float>({shape[2]}, std::vector<float>(shape[2], 3)));
    const View scaled = machine.hidden(FLOAT, shape);
    const View sums = machine.zeros(FLOAT, {shape[0], shape[2]});
    machine.add([&](Builder& b) {
      Expression e;
      const auto product = e.apply(Opcode::Multiply, {e.input(0, FLOAT), e.input(1, FLOAT)});
      b.map(e, {product}, {in, scale.broadcastTo(shape)}, {scaled}, "scale");
      b.reduce(Reducer::Add, scaled, {1}, sums, "sum");
    });
    machine.load(1, {.optimise = false}).run(0);
    const Array first = machine.read(sums);
    for (const int threads : {1, 2, 3}) {
      machine.load(threads).run(0);
      EXPECT_TRUE(sameBits(machine.read(sums), first)) << fmt::format("{} on {}", shape, threads);
    }
    std::vector<double> exact(sums.size());
    const float* x = values.data<float>();
    for (std::int64_t i = 0; i < values.size(); ++i)
      exact[i / (shape[1] * shape[2]) * shape[2] + i % shape[2]] += 3.0 * x[i];
    for (std::size_t i = 0; i < exact.size(); ++i)
      ASSERT_NEAR(first.data<float>()[i], exact[i], 4e-7 * exact[i]);
  }
}

TEST(Reduce, MinAndMaxPassANanOnFromAnywhere) {
  constexpr std::int64_t n = 43;
  const Array values(FLOAT, {n, n});
  for (std::int64_t i = 0; i < n; ++i) values.data<float>()[i * n + i] = std::nanf("");
  for (const Reducer reducer : {Reducer::Min, Reducer::Max}) {
    for (const std::int64_t axis : {0, 1}) {
      Machine machine;
      const View in = machine.variable(values);
      const View out = machine.zeros(FLOAT, {n});
      machine.run([&](Builder& b) { b.reduce(reducer, in, {axis}, out, "reduce"); });
      EXPECT_THAT(machine.values<float>(out), testing::Each(testing::IsNan()));
    }
  }
}

TEST_F(Strides, GatherAndScatterMatchPlainLoops) {
  for (int seed = 0; seed < 200; ++seed) {
    Random random(seed);
    Machine machine;
    const DataType type = random.oneOf(std::array{FLOAT, FLOAT, FLOAT16, DOUBLE, INT32});
    const Reducer reducer =
        random.oneOf(std::array{Reducer::None, Reducer::Add, Reducer::Min, Reducer::Max});
    const OutOfRange rule = random.chance(0.5) ? OutOfRange::FromEnd : OutOfRange::Skip;
    const Shape shape = awkwardShape(random, 5000);
    const std::int64_t n = random.between(1, 5);
    Shape held = concatenated({n}, shape);
    if (random.chance(0.7)) held[1] = 1;
    const View table = strided(machine, random, type, held, 0);
    const View wide = table.broadcastTo(concatenated({n}, shape));
    const double limit = static_cast<double>(rule == OutOfRange::FromEnd ? n : n + 2);
    const View indices = strided(machine, random, random.oneOf(std::array{INT8, INT32, INT64}),
                                 shape, 0.4, -limit - 0.9, limit);
    const View updates = strided(machine, random, type, shape, 0, -1.9, 1.9);
    const View gathered = strided(machine, random, type, shape, 0);

    const std::vector<double> before = initialMemory(machine, table);
    const std::vector<double> chosen = initialValues(machine, indices);
    const std::vector<double> given = initialValues(machine, updates);
    const Shape places = offsets(wide);
    std::vector<double> after = before;
    std::vector<double> expected(chosen.size());
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      auto index = static_cast<std::int64_t>(chosen[i]);
      if (rule == OutOfRange::FromEnd && index < 0) index += n;
      if (index < 0 || index >= n) continue;
      const std::int64_t place = places[index * chosen.size() + i];
      expected[i] = before[place];
      after[place] = combine(reducer, after[place], given[i]);
    }
    machine.run(
        [&](Builder& b) {
          b.compute(program::Gather{rule}, {wide, indices}, {gathered}, "gather");
          b.scatter({reducer, rule}, table, indices, updates, "scatter");
        },
        3);
    ASSERT_EQ(machine.values<double>(gathered), expected) << "seed " << seed;
    ASSERT_EQ(memory(machine, table), after) << "seed " << seed;
  }
}

TEST(Scatter, NamesABadIndexAndChangesNothing) {
  for (const auto& [type, index] : {std::pair{INT32, -4}, {INT32, 3}, {UINT64, -1}}) {
    Machine machine;
    const View table = machine.variable(Array::of<float>({3, 1}, {1, 2, 3}));
    const View indices = machine.variable(Array::of<int>({2}, {0, index}).as(type));
    const View values = machine.zeros(FLOAT, {2});
    machine.add([&](Builder& b) { b.scatter({}, table, indices, values, "lookup"); });
    machine.add([&](Builder& b) {
      b.compute(program::Gather{}, {table.broadcastTo({3, 2}), indices}, {values}, "lookup");
    });
    runtime::Executor& executor = machine.load();
    const std::string message = fmt::format(
        "lookup: index {} is out of range: an axis of 3 entries takes indices from 0 to 2",
        type == UINT64 ? "18446744073709551615" : std::to_string(index));
    for (const std::size_t program : {0, 1}) {
      EXPECT_THAT([&] { executor.run(program); }, testing::ThrowsMessage<Error>(message));
    }
    EXPECT_THAT(machine.values<int>(table), ElementsAre(1, 2, 3));
  }
}

}  // namespace
}  // namespace abele::test
