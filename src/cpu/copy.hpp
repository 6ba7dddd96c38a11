// Copies between runs, by the kernel that a program's copies use.

#pragma once

#include "abele/array.hpp"
#include "core/shape.hpp"

namespace abele::cpu {

struct Operand;

void copyElements(const Operand& from, const Operand& to, int threads);

/// Axis i of the result is axis order[i] of the array. It shares the elements if none need move.
Array permuted(const Array& array, const Axes& order);

}  // namespace abele::cpu
