// ONNX does not say which of a model's stored tensors were learnt. Their uses and values often do.

#pragma once

#include <string_view>

#include "graph/ir/uses.hpp"

namespace abele::train {

inline constexpr std::string_view initialState = "an initial state";
inline constexpr std::string_view meanOrDivisor = "a mean or a divisor";
inline constexpr std::string_view singleNumber = "a single number";

/// Whether the operator is made to take a learnt weight.
bool takesWeight(const Use& use);

/// What a stored tensor is there, if the operator's specification means no weight for that input.
std::string_view roleOf(Value stored, const Use& use);

/// What a stored tensor of floats is, such as "a mask", if it is evidently not a learnt weight.
/// Otherwise empty. Checkpoints of WeightRules::Guesses rely on these answers as they are.
std::string_view kindOfFixedValue(Value stored);

}  // namespace abele::train
