#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <random>

#include "abele/array.hpp"
#include "core/shape.hpp"

namespace abele::test {

/// Seeded choices for property tests.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  /// Both ends are included.
  std::int64_t between(std::int64_t lowest, std::int64_t highest) {
    return std::uniform_int_distribution(lowest, highest)(engine_);
  }
  std::int64_t below(std::int64_t limit) { return between(0, limit - 1); }
  double uniform(double lowest, double highest) {
    return std::uniform_real_distribution(lowest, highest)(engine_);
  }
  bool chance(double probability) { return uniform(0, 1) < probability; }

  template <class Range>
  auto oneOf(const Range& choices) {
    return std::data(choices)[below(std::ssize(choices))];
  }

  Axes permutation(std::int64_t rank) {
    Axes axes = axisRange(0, rank);
    std::shuffle(axes.begin(), axes.end(), engine_);
    return axes;
  }

  Shape shape(std::int64_t rank, std::int64_t largest) {
    Shape result(rank);
    for (std::int64_t& dimension : result) dimension = between(1, largest);
    return result;
  }

  /// A shape of rank 1 to 4 with this many elements.
  Shape factorisation(std::int64_t count) {
    Shape result(between(1, 4), 1);
    for (std::int64_t factor = 2; count > 1; ++factor) {
      for (; count % factor == 0; count /= factor) result[below(std::ssize(result))] *= factor;
    }
    return result;
  }

  /// Uniform values, cast to the type.
  Array array(DataType type, const Shape& shape, double lowest = -1, double highest = 1) {
    const Array values(DataType::DOUBLE, shape);
    std::generate_n(values.data<double>(), values.size(), [&] { return uniform(lowest, highest); });
    return values.as(type);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace abele::test
