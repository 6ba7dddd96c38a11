#pragma once

#include <cstdint>
#include <vector>

#include "data/source.hpp"

namespace abele::data {

/// No run gets this far, so a split has random numbers of its own.
inline constexpr std::uint64_t splitEpoch = 0xffffffff;

/// The numbers below `count`, in an order that is the same on every machine.
std::vector<std::int64_t> shuffled(std::int64_t count, Draw draw);

}  // namespace abele::data
