#pragma once

#include <cstdint>
#include <random>
#include <string_view>

#include "abele/array.hpp"

namespace abele::models {

/// Draws weights as PyTorch's Linear and Conv do: uniformly within 1 / sqrt(fanIn) of 0.
class WeightDraws {
 public:
  explicit WeightDraws(std::uint64_t seed) : engine_(seed) {}
  /// Each `purpose` has numbers of its own.
  WeightDraws(std::uint64_t seed, std::string_view purpose);

  Array next(DataType type, const Shape& shape, std::int64_t fanIn);

 private:
  std::mt19937_64 engine_;
};

}  // namespace abele::models
