// How much Abele takes on. docs/limits.md states the same for users.

#pragma once

#include <cstdint>
#include <string_view>

#include "abele/array.hpp"
#include "abele/error.hpp"

namespace abele {

/// Of a tensor of a model. An empty axis counts as 1 towards its elements.
inline constexpr std::int64_t mostAxes = 64;
inline constexpr std::int64_t mostElements = std::int64_t{1} << 40;
/// Of graphs within graphs. Protobuf reads little more.
inline constexpr int deepestGraphs = 24;
/// Of graphs and calls of functions together.
inline constexpr int deepestCalls = 100;
/// Of one Loop, Scan or recurrent layer.
inline constexpr std::int64_t mostIterations = 10'000;
/// Of a model, once its functions are inlined, and of a loop, once it is unrolled.
inline constexpr std::int64_t mostNodes = 1'000'000;
/// Of a whole step, with its gradients and its optimizer.
inline constexpr std::int64_t mostTensors = 10'000'000;

void requireRank(std::int64_t rank);
/// Refuses a negative dimension too.
void requireTensorShape(const Shape& shape);

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// The resident memory that is the process's own, and not a file's.
std::int64_t heldMemory();

/// Throws OutOfMemory unless `bytes` more fit in the machine's memory, its control group's limit,
/// RLIMIT_AS and RLIMIT_RSS. The message goes "`what` takes 3G, but...". The number is a double so
/// that the product that gives it cannot overflow. Less than 1M passes at no cost.
void requireMemory(double bytes, std::string_view what);

/// For a whole whose size shows only as it grows: call this for each part, of a few kilobytes at
/// most. Now and then it requires the memory for the next thousand.
void requireRoomToGrow(std::string_view what);

}  // namespace abele
