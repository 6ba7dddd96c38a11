#include <algorithm>

#include "cpu/float_kernels.hpp"

namespace abele::test {
namespace {

using program::Pool;

/// Few distinct values, so that maxima tie, and now and then a NaN or an infinity.
Array tiedValues(Random& random, DataType type, const Shape& shape, bool withNaNs) {
  std::vector<double> values(elementCount(shape));
  for (double& value : values) {
    value = withNaNs && random.chance(0.02) ? std::nan("") : random.between(-4, 1) * 0.25;
    if (withNaNs && random.chance(0.02)) value = std::copysign(INFINITY, value);
  }
  return Array::of(shape, values).as(type);
}

/// Pools the elements of `x` at `places`, and adds the gradient to `dx`.
double poolWindow(const Pool& pool, const Shape& places, const std::vector<double>& x,
                  double gradient, std::vector<double>& dx) {
  if (places.empty()) return 0;
  if (pool.kind != Pool::Kind::Max) {
    const double count = pool.kind == Pool::Kind::Average ? places.size() : 1;
    double sum = 0;
    for (const std::int64_t place : places) {
      sum += x[place];
      dx[place] += gradient / count;
    }
    return sum / count;
  }
  double maximum = x[places[0]];
  for (const std::int64_t place : places) {
    if (std::isnan(x[place]) || x[place] > maximum) maximum = x[place];
  }
  Shape winners = places;
  std::erase_if(winners, [&](std::int64_t at) { return x[at] != maximum && !std::isnan(x[at]); });
  if (pool.ties == Pool::Ties::First) winners.resize(1);
  for (const std::int64_t place : winners) {
    dx[place] += pool.ties == Pool::Ties::Shared ? gradient / winners.size() : gradient;
  }
  return maximum;
}

void checkPooling(Random& random, std::int64_t batch, const Shape& field, std::int64_t channels,
                  const program::Window& window) {
  using enum Pool::Kind;
  using enum Pool::Ties;
  Pool pool{.kind = random.oneOf(std::array{Max, Max, Max, Sum, Average}),
            .window = window,
            .ties = random.oneOf(std::array{All, Shared, First})};
  const DataType type = randomFloatType(random);
  const Coverage coverage(window, field);
  const Placed input{
      tiedValues(random, type, channelsLast(batch, field, channels), pool.kind == Max)};
  const Placed gradient{random.array(type, channelsLast(batch, coverage.positions, channels))};

  const std::vector<double> x = input.memory.toVector<double>();
  const std::vector<double> dy = gradient.memory.toVector<double>();
  std::vector<double> dx(x.size());
  std::vector<double> y;
  for (std::int64_t image = 0; image < batch; ++image) {
    for (const auto& taps : coverage.windows) {
      Shape places;
      for (const auto& tap : taps) {
        places.push_back((image * elementCount(field) + tap.pixel) * channels);
      }
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        y.push_back(poolWindow(pool, places, x, dy[y.size()], dx));
        for (std::int64_t& place : places) ++place;
      }
    }
  }

  const int threads = random.between(1, 4);
  const double slack = 4.0 * elementCount(window.kernel);
  const Placed output{Array(type, gradient.shape)};
  expectKernelGives(pool, {input}, output, threads, y, slack);
  pool.gradient = true;
  expectKernelGives(pool,
                    pool.kind == Max ? std::vector{gradient, input, output} : std::vector{gradient},
                    {Array(type, input.shape)}, threads, dx, slack);
}

TEST(PoolKernel, MatchesAPlainLoopAtAnyRank) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const std::int64_t rank = seed % 5;
    const Shape field = random.shape(rank, rank < 3 ? 9 : 4);
    checkPooling(random, random.between(1, 3), field, random.between(1, 21),
                 randomWindow(random, field));
  }
}

TEST(PoolKernel, MatchesAPlainLoopOnWholeVectorsOfChannels) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape field = random.shape(2, 5);
    checkPooling(random, 2, field, 32, randomWindow(random, field));
  }
}

TEST(PoolKernel, MatchesAPlainLoopAcrossThreads) {
  for (int seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const std::int64_t kernel = 2 + seed % 2;
    checkPooling(random, 5, {24, 26}, 35, {{kernel, kernel}, {2, 2}, {1, 1}, {0, 0}, {0, 0}});
  }
}

}  // namespace
}  // namespace abele::test
