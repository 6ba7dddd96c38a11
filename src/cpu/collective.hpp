#pragma once

#include <span>

#include "cpu/control.hpp"

namespace abele::cpu {

/// One replica's part of a Collective between replicas of one process, given the step's binding in
/// each. The kernels touch the peers' operands, so all replicas must meet before and after them.
Kernels makeCollectiveKernels(const program::Collective& collective,
                              std::span<const Binding> bindings, int replica);

}  // namespace abele::cpu
