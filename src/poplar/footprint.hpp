#pragma once

#include <cstdint>
#include <functional>

#include "program/view.hpp"

// Which elements of its variables a view touches.

namespace abele {

/// Calls `visit(begin, end)` on runs of consecutive offsets that together are the region's
/// elements, in no particular order. An element that the region repeats may be visited again.
void forEachRun(const program::Region& region,
                const std::function<void(std::int64_t, std::int64_t)>& visit);

bool repeatsAnElement(const program::View& view);
bool shareAnElement(const program::View& a, const program::View& b);

}  // namespace abele
