#include "cpu/conv/algorithms.hpp"
#include "cpu/float_kernels.hpp"

namespace abele::test {
namespace {

using program::Conv;

struct Case {
  std::int64_t batch;
  Shape field;
  program::Window window;
  std::int64_t groups;
  /// Per group.
  std::int64_t inputs;
  std::int64_t outputs;
};

/// Checks all three passes against the one sum that defines them.
void checkConvolution(Random& random, const Case& c, DataType type) {
  const Coverage coverage(c.window, c.field);
  const std::int64_t allInputs = c.groups * c.inputs;
  const std::int64_t allOutputs = c.groups * c.outputs;
  const Placed input{random.array(type, channelsLast(c.batch, c.field, allInputs))};
  const Placed weights{random.array(type, concatenated(c.window.kernel, {c.inputs, allOutputs}))};
  const Placed gradient{random.array(type, channelsLast(c.batch, coverage.positions, allOutputs))};

  const std::vector<double> x = input.memory.toVector<double>();
  const std::vector<double> w = weights.memory.toVector<double>();
  const std::vector<double> dy = gradient.memory.toVector<double>();
  std::vector<double> dx(x.size());
  std::vector<double> dw(w.size());
  std::vector<double> y(dy.size());
  const std::int64_t windows = c.batch * std::ssize(coverage.windows);
  for (std::int64_t window = 0; window < windows; ++window) {
    const std::int64_t image = window / std::ssize(coverage.windows) * elementCount(c.field);
    for (const auto [tap, pixel] : coverage.windows[window % coverage.windows.size()]) {
      for (std::int64_t i = 0; i < allInputs; ++i) {
        const std::int64_t xAt = (image + pixel) * allInputs + i;
        const std::int64_t first = i / c.inputs * c.outputs;
        const std::int64_t wAt = (tap * c.inputs + i % c.inputs) * allOutputs + first;
        const std::int64_t yAt = window * allOutputs + first;
        for (std::int64_t o = 0; o < c.outputs; ++o) {
          y[yAt + o] += x[xAt] * w[wAt + o];
          dx[xAt] += dy[yAt + o] * w[wAt + o];
          dw[wAt + o] += dy[yAt + o] * x[xAt];
        }
      }
    }
  }

  const int threads = random.between(1, 4);
  const auto check = [&](Conv::Pass pass, const std::vector<Placed>& operands, const Placed& like,
                         const std::vector<double>& expected, std::int64_t terms) {
    SCOPED_TRACE(static_cast<int>(pass));
    expectKernelGives(Conv{pass, c.window, c.groups}, operands, {Array(type, like.shape)}, threads,
                      expected, 16.0 * terms);
  };
  const std::int64_t taps = elementCount(c.window.kernel);
  check(Conv::Pass::Forward, {input, weights}, gradient, y, taps * c.inputs);
  check(Conv::Pass::InputGradient, {gradient, weights}, input, dx, taps * c.outputs);
  check(Conv::Pass::WeightGradient, {gradient, input}, weights, dw, windows);
}

TEST(ConvKernel, MatchesAPlainLoopAtAnyRank) {
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const std::int64_t rank = seed % 5;
    const Shape field = random.shape(rank, rank < 3 ? 9 : 4);
    const Case c{random.between(1, 3),        field,
                 randomWindow(random, field), random.oneOf(std::array{1, 1, 2, 3}),
                 random.between(1, 5),        random.between(1, 20)};
    checkConvolution(random, c, randomFloatType(random));
  }
}

TEST(ConvKernel, MatchesAPlainLoopWhenDepthwise) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape field = random.shape(2, 14);
    const Case c{random.between(1, 3),  field, randomWindow(random, field),
                 random.between(2, 90), 1,     1};
    checkConvolution(random, c, randomFloatType(random));
  }
}

TEST(ConvKernel, MatchesAPlainLoopAcrossChunksAndThreads) {
  const program::Window same{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
  const program::Window halving{{3, 3}, {2, 2}, {1, 1}, {0, 1}, {1, 1}};
  const program::Window pointwise{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};
  const std::vector<Case> cases{{1, {47, 45}, same, 1, 3, 16},    {37, {9, 8}, halving, 1, 8, 9},
                                {2, {3, 3}, same, 1, 70, 72},     {3, {30, 31}, pointwise, 2, 9, 8},
                                {1, {70, 66}, halving, 2, 2, 16}, {5, {23, 21}, same, 24, 1, 1}};
  for (std::size_t seed = 0; seed < 2 * cases.size(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    checkConvolution(random, cases[seed % cases.size()], randomFloatType(random));
  }
}

TEST(ConvKernel, MatchesAPlainLoopWhereWinogradPays) {
  for (int seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape field{random.between(13, 26), random.between(13, 26)};
    const auto padding = [&] { return Shape{random.below(4), random.below(4)}; };
    const Case c{ceilDiv(1100, elementCount(field)),
                 field,
                 {{3, 3}, {1, 1}, {1, 1}, padding(), padding()},
                 1,
                 random.between(16, 35),
                 random.between(16, 35)};
    const Shape positions = Coverage(c.window, field).positions;
    ASSERT_TRUE(cpu::winogradPays({c.batch,
                                   {{field[0], positions[0], 3}, {field[1], positions[1], 3}},
                                   c.inputs,
                                   c.outputs}));
    checkConvolution(random, c, seed == 0 ? DataType::FLOAT16 : DataType::FLOAT);
  }
}

}  // namespace
}  // namespace abele::test
