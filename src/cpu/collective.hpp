#pragma once

#include <span>

#include "cpu/control.hpp"

namespace abele::cpu {

/// FLOAT for the 16-bit floats.
DataType combiningType(DataType type);

Operand partOf(const Operand& dense, std::int64_t begin, std::int64_t size);

/// Combines flat inputs in order, in their combiningType, and writes the result over `divisor` to
/// each output, in the outputs' type. One input needs no reducer.
std::unique_ptr<Kernel> makeCombiner(program::Reducer reducer, const Binding& binding,
                                     std::int64_t divisor = 1);

/// Computes all of one replica's output, from a binding that has the input of each of its peers.
Kernels makeOwnOutputKernels(const program::Collective& collective, const Binding& binding,
                             int replica);

/// One replica's part of a Collective between replicas of one process, given the step's binding in
/// each. The kernels touch the peers' operands, so all replicas must meet before and after them.
Kernels makeCollectiveKernels(const program::Collective& collective,
                              std::span<const Binding> bindings, int replica);

}  // namespace abele::cpu
