#include <numeric>

#include "cpu/float_kernels.hpp"

namespace abele::test {
namespace {

/// Dense, or with its axes permuted, padded, stepped, reversed and, for an input, broadcast.
Placed randomlyPlaced(Random& random, DataType type, const Shape& shape, bool isInput) {
  const std::int64_t rank = std::ssize(shape);
  Axes order = axisRange(0, rank);
  if (random.chance(0.4)) std::swap(order[rank - 1], order[rank - 2]);
  if (random.chance(0.2)) order = random.permutation(rank);
  Shape strides(rank);
  std::int64_t size = random.chance(0.1) ? 2 : 1;
  std::int64_t offset = random.below(3);
  for (std::int64_t i = rank; i-- > 0;) {
    const std::int64_t axis = order[i];
    if (isInput && random.chance(axis < rank - 2 ? 0.4 : 0.05)) continue;
    strides[axis] = random.chance(0.1) ? -size : size;
    if (strides[axis] < 0) offset += (shape[axis] - 1) * size;
    size *= shape[axis] + (random.chance(0.2) ? 3 : 0);
  }
  return {random.array(type, {size + 2}), shape, strides, offset};
}

void checkProduct(Random& random, const Shape& batch, std::int64_t m, std::int64_t n,
                  std::int64_t k) {
  const DataType type = randomFloatType(random);
  const Placed a = randomlyPlaced(random, type, concatenated(batch, {m, k}), true);
  const Placed b = randomlyPlaced(random, type, concatenated(batch, {k, n}), true);
  const Placed c = randomlyPlaced(random, type, concatenated(batch, {m, n}), false);

  const std::vector<double> left = a.memory.toVector<double>();
  const std::vector<double> right = b.memory.toVector<double>();
  std::vector<double> expected(c.memory.size(), std::numeric_limits<double>::quiet_NaN());
  const std::int64_t aStep = a.strides.back();
  const std::int64_t bStep = b.strides.end()[-2];
  for (std::int64_t matrix = 0; matrix < elementCount(batch); ++matrix) {
    const Shape index = indexAt(matrix, batch);
    const auto start = [&](const Placed& x) {
      return std::inner_product(index.begin(), index.end(), x.strides.begin(), x.offset);
    };
    for (std::int64_t i = 0; i < m; ++i) {
      for (std::int64_t j = 0; j < n; ++j) {
        const double* row = &left[start(a) + i * a.strides.end()[-2]];
        const double* column = &right[start(b) + j * b.strides.back()];
        double sum = 0;
        for (std::int64_t d = 0; d < k; ++d) sum += row[d * aStep] * column[d * bStep];
        expected[start(c) + i * c.strides.end()[-2] + j * c.strides.back()] = sum;
      }
    }
  }
  expectKernelGives(program::MatMul{}, {a, b}, c, random.between(1, 4), expected,
                    k * std::sqrt(k) + 2);
}

TEST(MatMulKernel, MatchesAPlainLoopOnSmallBatches) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape sizes = random.shape(3, seed % 3 == 0 ? 3 : 24);
    checkProduct(random, random.shape(random.below(3), 3), sizes[0], sizes[1], sizes[2]);
  }
}

TEST(MatMulKernel, MatchesAPlainLoopAcrossBlocksAndThreads) {
  const std::vector<Shape> sizes{{7, 420, 390}, {210, 19, 90}, {101, 70, 801}, {1, 300, 500}};
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape& size = sizes[seed % sizes.size()];
    checkProduct(random, Shape(seed % 5 == 1, 3), size[0], size[1], size[2]);
  }
}

}  // namespace
}  // namespace abele::test
