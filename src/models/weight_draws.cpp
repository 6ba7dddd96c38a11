#include "models/weight_draws.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace abele::models {

WeightDraws::WeightDraws(std::uint64_t seed, std::string_view purpose) {
  std::vector<std::uint64_t> words{seed, seed >> 32};
  words.insert(words.end(), purpose.begin(), purpose.end());
  std::seed_seq sequence(words.begin(), words.end());
  engine_.seed(sequence);
}

/// The standard fixes what the engine gives. It does not fix its distributions.
Array WeightDraws::next(DataType type, const Shape& shape, std::int64_t fanIn) {
  const Array values(DataType::FLOAT, shape);
  const double bound = 1 / std::sqrt(fanIn);
  std::generate_n(values.data<float>(), values.size(),
                  [&] { return bound * (static_cast<double>(engine_() >> 11) * 0x1p-52 - 1); });
  return values.as(type);
}

}  // namespace abele::models
