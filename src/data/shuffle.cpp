#include "data/shuffle.hpp"

#include <random>

#include "core/shape.hpp"

namespace abele::data {

// The standard fixes what this engine and its seeding give. It does not fix std::shuffle.
std::vector<std::int64_t> shuffled(std::int64_t count, Draw draw) {
  std::seed_seq words = {draw.seed, draw.seed >> 32, draw.epoch};
  std::mt19937_64 engine(words);
  std::vector<std::int64_t> order = axisRange(0, count);
  for (std::int64_t i = count; i > 1; --i) std::swap(order[i - 1], order[engine() % i]);
  return order;
}

}  // namespace abele::data
